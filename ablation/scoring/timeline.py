"""Where the frames of a set of clips lie in time, and how windows are joined into clips."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.scoring.median import median_filter
from ablation.scoring.ragged import Floats, Ints


@dataclass(frozen=True)
class Timeline:
    """The frames of all clips in one row. Clip c has those from `bounds[c]` up to `bounds[c + 1]`, at least one."""

    bounds: Ints
    onset_F: Floats
    offset_F: Floats

    def frames(self, clip: int) -> slice:
        return slice(self.bounds[clip], self.bounds[clip + 1])


class Stitching:
    """Joins one class's windows into a track along a `Timeline`. A later window takes over from its start."""

    def __init__(
        self,
        window_clip: Ints,
        window_start: Floats,
        durations: Floats,
        *,
        frames: int,
        frame_samples: int,
        sample_rate: int,
    ) -> None:
        opens = np.flatnonzero(np.diff(window_clip, prepend=-1))
        if not np.array_equal(window_clip[opens], np.arange(len(durations))):
            raise ValueError(f"the windows are not those of {len(durations)} clips in order")
        # Times are whole samples until one last division, so that equal times are equal floats.
        start_W = np.rint(window_start * sample_rate)
        takeover_W = np.append(start_W[1:], np.inf)
        takeover_W[opens - 1] = np.inf
        count_W = np.minimum(np.ceil((takeover_W - start_W) / frame_samples), frames).astype(np.int64)
        self._used = np.arange(frames) < count_W[:, None]
        self._whole = bool((count_W == frames).all())
        sample_F = self._join(start_W[:, None] + np.arange(frames) * frame_samples)
        count_C = np.add.reduceat(count_W, opens)
        first_C = np.cumsum(count_C) - count_C
        last_C = first_C + count_C - 1
        self._clips = len(durations)
        sizes = np.unique(count_C)
        self._rows = [first_C[count_C == size, None] + np.arange(size) for size in sizes] if len(sizes) > 1 else None

        onset_F = sample_F / sample_rate
        offset_F = np.roll(onset_F, -1)
        offset_F[last_C] = (sample_F[last_C] + frame_samples) / sample_rate
        heard_F = onset_F < np.repeat(durations, count_C)
        heard_F[first_C] = True
        self._heard: NDArray[np.bool_] | slice = slice(None) if heard_F.all() else heard_F
        bounds = np.r_[0, np.cumsum(np.add.reduceat(heard_F, first_C, dtype=np.int64))]
        offset_F = offset_F[self._heard]
        offset_F[bounds[1:] - 1] = np.minimum(offset_F[bounds[1:] - 1], durations)
        self.timeline = Timeline(bounds, onset_F[self._heard], offset_F)

    def _join(self, x_WT: NDArray[Any]) -> NDArray[Any]:
        return x_WT.ravel() if self._whole else x_WT[self._used]

    def track(self, x_WT: NDArray[Any], median: int) -> NDArray[Any]:
        """As in the papers, the filter sees the frames that pad a short clip, which are cut off afterwards."""
        x_F = self._join(x_WT)
        if self._rows is None:
            return median_filter(x_F.reshape(self._clips, -1), median).ravel()[self._heard]
        filtered_F = np.empty_like(x_F)
        for rows_NT in self._rows:
            filtered_F[rows_NT] = median_filter(x_F[rows_NT], median)
        return filtered_F[self._heard]
