# Seed 0 in runs/ is finished, and seed 1 was stopped within its second epoch.
runs: 2
features: {clip_seconds: 1, n_fft: 512, mels: 16}
model: {channels: [4, 4], pooling: [[2, 4], [2, 4]], rnn_width: 4, rnn_layers: 1, attention: [se]}
training: {epochs: 2, steps_per_epoch: 60, ramp_epochs: 0, learning_rate: 0.02, teacher_decay: 0.9, batch: {strong: 4}}
resources: {threads: 1}
