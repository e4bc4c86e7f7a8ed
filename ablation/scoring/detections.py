"""One class's detections at many operating points at once.

A detection usually stays the same over a range of thresholds, so it is held, and judged, once.
A track of n frames has at most n detections over all thresholds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.scoring.ragged import Flags, Floats, Ints, merge
from ablation.scoring.timeline import Timeline


@dataclass(frozen=True)
class Detections:
    """Detection i exists at the operating points from `first[i]` up to `stop[i]`, of `points` in all."""

    clip: Ints
    onset: Floats
    offset: Floats
    first: Ints
    stop: Ints
    points: int

    @classmethod
    def listed(cls, clip: Ints, onset: Floats, offset: Floats) -> "Detections":
        """The rows of one table, as they are."""
        return cls(clip, onset, offset, np.zeros_like(clip), np.ones_like(clip), 1)

    @classmethod
    def merged(cls, point: Ints, clip: Ints, onset: Floats, offset: Floats, points: int) -> "Detections":
        """The rows of one table per operating point, each table made disjoint and put in order of time."""
        clips = int(clip.max(initial=0)) + 1
        group, onset, offset = merge(point * clips + clip, onset, offset)
        point, clip = np.divmod(group, clips)
        return cls(clip, onset, offset, point, point + 1, points)

    def at(self, wanted_P: Flags) -> "Detections":
        """At some of the operating points only."""
        before_P = np.r_[0, np.cumsum(wanted_P)]
        first, stop = before_P[self.first], before_P[self.stop]
        kept = first < stop
        return Detections(self.clip[kept], self.onset[kept], self.offset[kept], first[kept], stop[kept], before_P[-1])


def levels(score_F: NDArray[Any], thresholds: Floats) -> NDArray[Any]:
    """How many of the ascending thresholds each score is strictly above."""
    level_F = np.zeros(score_F.shape, np.min_scalar_type(len(thresholds)))
    above_F = score_F > thresholds[0]
    level_F[above_F] = np.searchsorted(thresholds, score_F[above_F])
    return level_F


def sweep_every_threshold(score_F: NDArray[Any], timeline: Timeline, floor: float) -> Detections:
    """Detections at each threshold from `floor` up that changes any of them."""
    above_F = np.flatnonzero(score_F > np.float64(floor))
    values, rank = np.unique(score_F[above_F], return_inverse=True)
    level_F = np.zeros(len(score_F), np.int32)
    level_F[above_F] = rank + 1
    return sweep(level_F, timeline, max(len(values), 1))


def sweep(level_F: NDArray[Any], timeline: Timeline, points: int) -> Detections:
    """Detections at each operating point p, where a frame is active when its level is above p."""
    opens_F = np.empty(len(level_F), bool)
    np.not_equal(level_F[1:], level_F[:-1], out=opens_F[1:])
    opens_F[timeline.bounds[:-1]] = True
    # Runs of one level, with an empty run of level 0 around every clip, which no detection can cross.
    frame_R = np.flatnonzero(opens_F)
    walls = np.searchsorted(frame_R, timeline.bounds)
    level_R = np.insert(level_F[frame_R].astype(np.int32), walls, 0)
    frame_R = np.insert(frame_R, walls, timeline.bounds)
    clip_R = np.repeat(np.arange(len(walls) - 1), np.diff(walls) + 1)

    run = np.flatnonzero(level_R)
    level = level_R[run]
    left, right = _extents(level_R, run, level)
    # A detection is named by the first of its lowest runs, and lasts until a neighbour joins it.
    named = np.flatnonzero(level_R[left - 1] < level)
    left, right = left[named], right[named]
    return Detections(
        clip=clip_R[left],
        onset=timeline.onset_F[frame_R[left]],
        offset=timeline.offset_F[frame_R[right] - 1],
        first=np.maximum(level_R[left - 1], level_R[right]).astype(np.int64),
        stop=level[named].astype(np.int64),
        points=points,
    )


def _extents(level_R: NDArray[np.int32], run: Ints, level: NDArray[np.int32]) -> tuple[Ints, Ints]:
    """Grow each run over higher runs to its left and no lower ones to its right, in steps that halve."""
    lowest = [level_R]  # lowest[j][i] is the least level among 2**j runs from i on, and 0 where they pass the end
    while True:
        step = 1 << (len(lowest) - 1)
        wider = np.zeros_like(level_R)
        np.minimum(lowest[-1][:-step], lowest[-1][step:], out=wider[:-step])
        if not wider.any():
            break
        lowest.append(wider)
    left, right = run.copy(), run + 1
    for j, table in reversed(list(enumerate(lowest))):
        # An index below 0 wraps to a stretch that passes the end, and so stops the growth as it should.
        left -= (table.take(left - (1 << j)) > level) * (1 << j)
        right += (table.take(right) >= level) * (1 << j)
    return left, right
