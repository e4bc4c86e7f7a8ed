# The "double CRNN" of Kim 2022: "PA-Net: patch-based attention for sound event detection".
extends: dcase2022
model:
  channels: [32, 64, 128, 256, 256, 256, 256]
  padding: [2, 2, 2, 1, 1, 0, 0]
  pooling: [[2, 2], [2, 2], [1, 2], [1, 2], [1, 2], [1, 1], [1, 4]]
  norm: {kind: ssn, groups: 4}
  activation: context_gating
  rnn_width: 256
training:
  augmentation: {time_shift: {sigma: 90}}
