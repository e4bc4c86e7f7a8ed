"""Sparse counts per clip and operating point, and the weights under which they are summed."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ablation.scoring.ragged import Floats, Ints
from ablation.scoring.reference import Reference

BOOTSTRAP_SEED = 20230


@dataclass(frozen=True)
class Tally:
    """Entry i counts once in `unit[i]`, a clip or a cell, at the operating points from `first[i]` up to `stop[i]`."""

    unit: Ints
    first: Ints
    stop: Ints
    points: int

    def total(self, weight_UR: Floats) -> Floats:
        """The count at each operating point under each weighting of the units, as [points, weightings]."""
        size = self.points + 1
        if weight_UR.shape[1] == 1:
            weight = weight_UR[:, 0][self.unit]
            change_PR = (np.bincount(self.first, weight, size) - np.bincount(self.stop, weight, size))[:, None]
        else:
            from scipy import sparse

            sign = np.repeat([1.0, -1.0], len(self.unit))
            place = np.concatenate([self.first, self.stop]), np.tile(self.unit, 2)
            change_PU = sparse.csc_array((sign, place), shape=(size, len(weight_UR)))
            # One detection mostly gives way to another, and the two changes cancel.
            change_PU.eliminate_zeros()
            change_PR = change_PU @ weight_UR
        return np.cumsum(change_PR[:-1], axis=0, dtype=np.float64)


class Weighting:
    """How often each clip counts, in each of R versions of the test set, and the totals that follow."""

    def __init__(self, reference: Reference, clip_CR: Floats) -> None:
        self.clip_CR = clip_CR
        self.hours_R = reference.durations @ clip_CR / 3600
        cell_LR = clip_CR[reference.cell_clip]
        hours_KR = np.zeros((len(reference.classes), clip_CR.shape[1]))
        np.add.at(hours_KR, reference.cell_label, cell_LR * reference.cell_seconds[:, None] / 3600)
        others_R = (hours_KR > 0).sum(axis=0) - 1
        self.cross_trigger_LR = ratio(cell_LR, hours_KR[reference.cell_label] * others_R)
        """What a cross-trigger in each cell adds to the mean rate over the other classes."""
        self.present_KR = hours_KR[reference.labels] > 0
        """Which of the scored classes have events in each version."""

    @classmethod
    def plain(cls, reference: Reference) -> "Weighting":
        return cls(reference, np.ones((len(reference.durations), 1)))


@lru_cache(maxsize=2)
def bootstrap_weights(clips: int, resamples: int) -> Floats:
    """How often each resample draws each clip. Every network gets the same, so that differences are paired."""
    # Cached scores outlive library versions, and only the legacy generator promises the same stream in all.
    generator = np.random.RandomState(BOOTSTRAP_SEED)
    drawn = [np.bincount(generator.randint(clips, size=clips), minlength=clips) for _ in range(resamples)]
    weight_CR = np.ascontiguousarray(np.transpose(drawn), np.float64)
    weight_CR.flags.writeable = False
    return weight_CR


def ratio(part: Floats, whole: Floats) -> Floats:
    """`part / whole`, and 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(np.broadcast_shapes(part.shape, whole.shape)), where=whole > 0)
