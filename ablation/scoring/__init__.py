"""Post-processing, PSDS and F1, without torch."""
