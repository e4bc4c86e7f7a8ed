# yaml-language-server: $schema=study.schema.json
title: Width, patch attention and ECA (Kim 2022, Table 1)
extends: kim2022
runs: 12
baseline: crnn
variants:
  crnn:  # back to the dcase2022 recipe
    model:
      channels: [16, 32, 64, 128, 128, 128, 128]
      padding: 1
      pooling: [[2, 2], [2, 2], [1, 2], [1, 2], [1, 2], [1, 2], [1, 2]]
      norm: batch
      activation: glu
      rnn_width: 128
    training: {augmentation: {time_shift: false}}
  double: {}
  double+pa+eca:
    model:
      attention:
        - {kind: pa, blocks: [1, 2, 3, 4, 5, 6, 7], patch: [4, 4, 4, 4, 4, 2, 2]}
        - {kind: eca, blocks: [1, 2, 3, 4, 5, 6, 7]}
compare:
  - [double+pa+eca, double]
published:
  source: Kim 2022, Table 1
  figures:
    crnn: {psds1: 0.3557, psds2: 0.5664}
    double: {psds1: 0.4007, psds2: 0.6152}
    double+pa+eca: {psds1: 0.4175, psds2: 0.6631}
  settings:  # a figure is left out when its row no longer has these settings
    crnn: "8e8a0c7178341899"
    double: "85a2d58fbe52ed8e"
    double+pa+eca: "9b98102aa14fddfd"
