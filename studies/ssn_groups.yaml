# yaml-language-server: $schema=study.schema.json
title: How many groups should sub-spectral norm have?
description: One group is batch norm.
extends: dcase2022
runs: 12
model: {norm: ssn}
baseline: groups=1
grid:
  model.norm.groups: [1, 2, 4, 8, 16]
published:
  source: Kim 2022, Table 2
  figures:
    groups=1: {psds1: 0.3557, psds2: 0.5664}
    groups=4: {psds1: 0.3862, psds2: 0.5999}
  settings:  # a figure is left out when its row no longer has these settings
    groups=1: "816302ed83a37d14"
    groups=4: "d53b347d06d35287"
