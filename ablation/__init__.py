"""Ablation studies for sound event detection."""

from typing import TYPE_CHECKING

from ablation.errors import AblationError, InputError
from ablation.models.shape import MapShape

__all__ = ["AblationError", "InputError", "MapShape", "build_model", "predict", "results", "run", "score"]

if TYPE_CHECKING:
    from ablation.workflows.api import build_model, predict, results, run, score
else:

    def __getattr__(name):
        """The functions are imported at their first use, so that `import ablation` is instant."""
        if name not in __all__:
            raise AttributeError(f"module 'ablation' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("ablation.workflows.api"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
