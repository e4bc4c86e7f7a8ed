# yaml-language-server: $schema=study.schema.json
title: How large should the patches of patch attention be?
extends: kim2022
runs: 12
model:
  attention:
    - {kind: pa, blocks: [1, 2, 3, 4, 5, 6, 7], patch: [4, 4, 4, 4, 4, 2, 2]}
    - {kind: eca, blocks: [1, 2, 3, 4, 5, 6, 7]}
baseline: paper
variants:
  paper: {}
grid:
  model.attention.pa.patch: [1, 2, 4, 8]
published:
  source: Kim 2022, Table 1
  figures:
    paper: {psds1: 0.4175, psds2: 0.6631}
  settings:  # a figure is left out when its row no longer has these settings
    paper: "9b98102aa14fddfd"
