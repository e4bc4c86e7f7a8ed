"""Labelled events as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Events:
    """One entry per event. `clip` and `label` index lists of names that are held elsewhere."""

    clip: NDArray[np.int64]
    label: NDArray[np.int64]
    onset: NDArray[np.float64]
    offset: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.clip)

    def take(self, index: NDArray[np.int64] | NDArray[np.bool_]) -> "Events":
        return Events(self.clip[index], self.label[index], self.onset[index], self.offset[index])


@dataclass(frozen=True)
class Truth:
    """Strong labels of a set of clips, as the table gives them. Clips without events are listed too."""

    clips: tuple[str, ...]
    classes: tuple[str, ...]
    durations: NDArray[np.float64]
    events: Events
