"""Optuna searches, whose trials are runs."""
