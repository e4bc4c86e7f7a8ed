# yaml-language-server: $schema=study.schema.json
title: Do SE and tfwSE together match frequency dynamic convolution?
extends: nam2023
runs: 12
baseline: baseline
variants:
  baseline: {}
  se: {model: {attention: [se]}}
  tfwse: {model: {attention: [tfwse]}}
  se+tfwse: {model: {attention: [se, tfwse]}}
  tfwse+se: {model: {attention: [tfwse, se]}}
  fdy: {model: {convolution: fdy}}
compare:
  - [se+tfwse, tfwse+se]
  - [se+tfwse, fdy]
interactions:
  - [se, tfwse, se+tfwse]
published:
  source: Nam et al. 2023, Table 1
  best_of: 24
  figures:
    baseline: {psds1: 0.409, psds2: 0.641, collar_f1: 0.520}
    se: {psds1: 0.435, psds2: 0.654, collar_f1: 0.525}
    tfwse: {psds1: 0.415, psds2: 0.638, collar_f1: 0.509}
    se+tfwse: {psds1: 0.442, psds2: 0.657, collar_f1: 0.526}
    tfwse+se: {psds1: 0.437, psds2: 0.650, collar_f1: 0.532}
    fdy: {psds1: 0.446, psds2: 0.673, collar_f1: 0.525}
  settings:  # a figure is left out when its row no longer has these settings
    baseline: "945a018ee9fd2c4b"
    se: "55c4ce922ba9aee8"
    tfwse: "255ed7c32ce3047d"
    se+tfwse: "87cd07fcaddf6761"
    tfwse+se: "e6b3f067f4013bd4"
    fdy: "e447668674651f14"
