# yaml-language-server: $schema=study.schema.json
title: Which normalisation? (Kim 2022, Table 2)
extends: dcase2022
runs: 12
baseline: batch
variants:
  batch: {}
  group: {model: {norm: {kind: group, groups: 16}}}
  instance: {model: {norm: instance}}
  ssn: {model: {norm: {kind: ssn, groups: 4}}}
published:
  source: Kim 2022, Table 2
  figures:
    batch: {psds1: 0.3557, psds2: 0.5664}
    group: {psds1: 0.3809, psds2: 0.5927}
    instance: {psds1: 0.357, psds2: 0.578}
    ssn: {psds1: 0.3862, psds2: 0.5999}
  settings:  # a figure is left out when its row no longer has these settings
    batch: "8e8a0c7178341899"
    group: "52437045930b8e0d"
    instance: "0dd1625bc267fa18"
    ssn: "d53b347d06d35287"
