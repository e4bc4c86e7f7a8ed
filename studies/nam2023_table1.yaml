# yaml-language-server: $schema=study.schema.json
title: Frequency and channel attention (Nam et al. 2023, Table 1)
extends: nam2023
runs: 12
evaluation: {checkpoint: last}  # the authors' code means to keep the best epoch, but saves the last
baseline: baseline
variants:
  baseline: {}
  fdy: {model: {convolution: fdy}}
  se: {model: {attention: [se]}}
  tse: {model: {attention: [tse]}}
  fwse: {model: {attention: [fwse]}}
  tfwse: {model: {attention: [tfwse]}}
  se+tfwse: {model: {attention: [se, tfwse]}}
  tfwse+se: {model: {attention: [tfwse, se]}}
  c2d: {model: {attention: [c2d]}}
published:
  source: Nam et al. 2023, Table 1
  best_of: 24
  figures:
    baseline: {psds1: 0.409, psds2: 0.641, collar_f1: 0.520}
    fdy: {psds1: 0.446, psds2: 0.673, collar_f1: 0.525}
    se: {psds1: 0.435, psds2: 0.654, collar_f1: 0.525}
    tse: {psds1: 0.416, psds2: 0.643, collar_f1: 0.526}
    fwse: {psds1: 0.411, psds2: 0.634, collar_f1: 0.522}
    tfwse: {psds1: 0.415, psds2: 0.638, collar_f1: 0.509}
    se+tfwse: {psds1: 0.442, psds2: 0.657, collar_f1: 0.526}
    tfwse+se: {psds1: 0.437, psds2: 0.650, collar_f1: 0.532}
    c2d: {psds1: 0.431, psds2: 0.633, collar_f1: 0.524}
  settings:  # a figure is left out when its row no longer has these settings
    baseline: "8c56d6c1109d2bdd"
    fdy: "96c44f626de83c75"
    se: "f2a2810717642fd4"
    tse: "7e09d18ac92827b1"
    fwse: "1c2be42cce191d8b"
    tfwse: "1d5d0329f2a88534"
    se+tfwse: "a6d9faf1fa553811"
    tfwse+se: "b1dd60e2953c545f"
    c2d: "c070e25a04d6f7b2"
