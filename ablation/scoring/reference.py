"""The truth as it is scored: merged, sorted, and indexed for overlaps."""

import numpy as np

from ablation.data.labels import Events, Truth
from ablation.scoring.ragged import Floats, Ints, expand, keyed, merge


class Reference:
    """Overlapping events of one class become one, and events of no length are dropped.

    A cell is a clip and a class that has events in it. Cells are in order of clip, and a cell's events of time.
    """

    def __init__(self, truth: Truth) -> None:
        given, classes = truth.events, max(len(truth.classes), 1)
        group, onset, offset = merge(given.clip * classes + given.label, given.onset, given.offset)
        cells, self.cell = np.unique(group, return_inverse=True)
        self.events = Events(group // classes, group % classes, onset, offset)
        self.cell_clip, self.cell_label = np.divmod(cells, classes)
        self.cell_events = np.bincount(self.cell, minlength=len(cells))
        self.cell_seconds = np.bincount(self.cell, offset - onset, minlength=len(cells))
        self.clip_cells = np.searchsorted(self.cell_clip, np.arange(len(truth.clips) + 1))
        """Clip c has the cells from `clip_cells[c]` up to `clip_cells[c + 1]`."""
        self.durations = truth.durations
        self.classes = truth.classes
        self.labels: list[int] = np.unique(self.cell_label).tolist()
        """The classes that have events. No others are scored."""
        self._onsets, self._offsets = keyed(self.cell, onset), keyed(self.cell, offset)

    @property
    def left_out(self) -> tuple[str, ...]:
        scored = set(self.labels)
        return tuple(name for label, name in enumerate(self.classes) if label not in scored)

    def cells_of(self, label: int) -> Ints:
        """Per clip, its cell of this class, or -1."""
        cell_C = np.full(len(self.durations), -1)
        cells = np.flatnonzero(self.cell_label == label)
        cell_C[self.cell_clip[cells]] = cells
        return cell_C

    def events_per_clip(self, label: int) -> Floats:
        own = self.cell_label == label
        return np.bincount(self.cell_clip[own], self.cell_events[own], len(self.durations)).astype(np.float64)

    def overlaps(self, cell: Ints, onset: Floats, offset: Floats) -> tuple[Ints, Ints, Floats]:
        """Each pair of an interval and an event of its cell that overlap, in order, with the seconds they share."""
        first = np.searchsorted(self._offsets, keyed(cell, onset), side="right")
        interval, event = expand(first, np.searchsorted(self._onsets, keyed(cell, offset)))
        start = np.maximum(onset[interval], self.events.onset[event])
        return interval, event, np.minimum(offset[interval], self.events.offset[event]) - start

    def starting(self, cell: Ints, earliest: Floats, latest: Floats) -> tuple[Ints, Ints]:
        """Each pair of a period and an event of its cell that starts in it."""
        first = np.searchsorted(self._onsets, keyed(cell, earliest))
        return expand(first, np.searchsorted(self._onsets, keyed(cell, latest), side="right"))
