# The baseline of DCASE 2022 task 4. It stands for the "CRNN" of Kim 2022.
extends: nam2023
features: {peak_normalise: false}
model:
  channels: [16, 32, 64, 128, 128, 128, 128]
  activation: glu
  rnn_width: 128
training:
  weak_weight: 1
  scaling: clip
  augmentation: {time_shift: false, mixup: {probability: 0.5}, time_mask: false, filter_augment: false}
  selection: student
  validation: {median: 7}
evaluation:
  decoding: {weak_masking: false, median: 7}
