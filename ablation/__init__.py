"""Ablation studies for sound event detection."""

from ablation.models.shape import MapShape

__all__ = ["MapShape"]
