extends: joint_se
title: Do SE and tfwSE together match frequency dynamic convolution? A small example on ESC-10
description: >-
  A small model on other data than the paper's. The networks have a few per cent of the paper's parameters and train
  for under two minutes on one CPU core, on soundscapes mixed from ESC-10, which Karol J. Piczak collected and labelled
  (CC BY 3.0). The times of the events come from the mixer. These are not DESED results, and they neither confirm nor
  refute Nam et al. 2023.
runs: 12
features: {hop: 512, mels: 32}
model:
  channels: [8, 16, 32, 64, 64, 64, 64]
  pooling: [[2, 2], [2, 2], [1, 2], [1, 2], [1, 2], [1, 1], [1, 1]]
  rnn_width: 32
  dropout: 0.05
training:
  epochs: 10
  steps_per_epoch: 200
  batch: {strong: 4, weak: 4, unlabelled: 4}
  learning_rate: 1.5e-3
  ramp_epochs: 1
  teacher_decay: 0.99
  augmentation: {time_shift: {sigma: 45}, filter_augment: {narrowest: 1}}
  validation: {median: 3}
evaluation: {decoding: {median: 3}}
