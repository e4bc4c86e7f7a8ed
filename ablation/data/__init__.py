"""Corpora, label tables, audio, the feature cache and soundscape mixing."""
