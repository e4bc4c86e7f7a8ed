"""The scores of one network or system."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ablation.files import atomic, read_json
from ablation.scoring.ragged import Floats


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float]
    by_class: dict[str, dict[str, float]]
    """Metric, then class. A class's PSDS is the area under its own curve."""
    resampled: dict[str, Floats] = field(default_factory=dict)
    """Each metric but the exact ones, on bootstrap resamples of the clips that all networks share."""
    roc: dict[str, Floats] = field(default_factory=dict)
    """The PSD-ROC of psds1 and psds2, at 101 equal steps from 0 to the scenario's highest rate."""
    left_out: tuple[str, ...] = ()
    """The classes without reference events, which no metric counts."""

    def save(self, path: Path) -> None:
        """As JSON, which keeps every float exactly. Scores can be computed again, so this waits for no disk."""
        with atomic(path, durable=False) as file:
            file.write(json.dumps(vars(self), default=np.ndarray.tolist).encode())

    @classmethod
    def load(cls, path: Path) -> "Scores":
        stored = read_json(path)
        resampled, roc = ({name: np.array(row) for name, row in stored[key].items()} for key in ("resampled", "roc"))
        return cls(stored["overall"], stored["by_class"], resampled, roc, tuple(stored["left_out"]))
