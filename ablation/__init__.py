"""Ablation studies for sound event detection."""
