"""The CRNN with its attention, convolutions and normalisation."""
