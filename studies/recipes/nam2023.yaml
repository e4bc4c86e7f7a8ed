# Nam, Kim, Min and Park 2023: "Frequency & channel attention for computationally efficient sound event detection".
features: {sample_rate: 16000, clip_seconds: 10, n_fft: 2048, hop: 256, mels: 128, peak_normalise: true}
clips: {real_strong: false, validation_share: 0.1}
model:
  channels: [32, 64, 128, 256, 256, 256, 256]
  padding: 1
  pooling: [[2, 2], [2, 2], [1, 2], [1, 2], [1, 2], [1, 2], [1, 2]]
  convolution: plain
  norm: batch
  activation: context_gating
  attention: []
  dropout: 0.5
  rnn_width: 256
  rnn_layers: 2
training:
  epochs: 200
  batch: {strong: 12, weak: 12, unlabelled: 24}
  learning_rate: 1e-3
  ramp_epochs: 50
  weak_weight: 0.5
  consistency_weight: 2
  teacher_decay: 0.999
  scaling: band
  augmentation:
    time_shift: {sigma: 90}
    mixup: {alpha: 0.2, probability: 1}
    time_mask: {shortest: 0.05, longest: 0.2}
    filter_augment: {bands: [2, 4], narrowest: 4, decibels: [-4.5, 6]}
    frequency_mask: false
  selection: each
  validation:
    weak_masking: false
    median: 7
    class_medians: &medians
      Alarm_bell_ringing: 5
      Blender: 11
      Cat: 5
      Dishes: 5
      Dog: 5
      Electric_shaver_toothbrush: 67
      Frying: 61
      Running_water: 49
      Speech: 5
      Vacuum_cleaner: 17
evaluation:
  checkpoint: best
  decoding: {weak_masking: true, median: 7, class_medians: *medians}
