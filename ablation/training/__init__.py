"""The mean teacher: batches, augmentation, checkpoints and inference."""
