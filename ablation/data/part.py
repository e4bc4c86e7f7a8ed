"""A set of usable clips with their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.data.audio import Recording
from ablation.data.labels import Events, Truth
from ablation.files import digest


@dataclass(frozen=True, eq=False)
class Part:
    clips: tuple[str, ...]
    files: tuple[str, ...]
    recordings: tuple[Recording, ...]
    durations: NDArray[np.float64]
    classes: tuple[str, ...]
    events: Events | None
    tags: NDArray[np.bool_] | None
    """[clips, classes], for weak clips."""
    listed: int
    """How many clips the part's table lists, usable or not."""

    def __len__(self) -> int:
        return len(self.clips)

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.files))

    @property
    def truth(self) -> Truth | None:
        return None if self.events is None else Truth(self.clips, self.classes, self.durations, self.events)

    @cached_property
    def contents(self) -> list[str]:
        return [recording.digest for recording in self.recordings]

    @cached_property
    def audio_digest(self) -> str:
        return digest("".join(self.contents).encode())

    @cached_property
    def label_digest(self) -> str:
        arrays: list[NDArray[Any]] = [self.durations]
        if (events := self.events) is not None:
            arrays += [events.clip, events.label, events.onset + 0.0, events.offset + 0.0]  # -0.0 becomes 0.0
        if self.tags is not None:
            arrays.append(self.tags)
        return digest([self.classes, *(digest(array.tobytes()) for array in arrays)])

    def take(self, index: Sequence[int] | NDArray[Any]) -> "Part":
        """The clips at distinct positions, or under a mask."""
        rows = np.arange(len(self))[np.asarray(index) if len(index) else slice(0)]
        if len(rows) == len(self) and (np.diff(rows) > 0).all():
            return self
        events = self.events
        if events is not None:
            moved = np.full(len(self), -1)
            moved[rows] = np.arange(len(rows))
            events = replace(events, clip=moved[events.clip]).take(moved[events.clip] >= 0)
        positions = rows.tolist()
        return replace(
            self,
            clips=tuple(map(self.clips.__getitem__, positions)),
            files=tuple(map(self.files.__getitem__, positions)),
            recordings=tuple(map(self.recordings.__getitem__, positions)),
            durations=self.durations[rows],
            events=events,
            tags=None if self.tags is None else self.tags[rows],
        )

    def with_classes(self, classes: tuple[str, ...]) -> "Part":
        """Labels indexed by `classes`. Those of other classes go, and their clips stay."""
        column = {name: index for index, name in enumerate(classes)}
        moved = np.array([column.get(name, -1) for name in self.classes], np.int64)
        events, tags = self.events, self.tags
        if events is not None:
            events = replace(events, label=moved[events.label]).take(moved[events.label] >= 0)
        if self.tags is not None:
            tags = np.zeros((len(self), len(classes)), bool)
            tags[:, moved[moved >= 0]] = self.tags[:, moved >= 0]
        return replace(self, classes=classes, events=events, tags=tags)

    def pooled(self, other: "Part") -> "Part":
        """Two strong parts with the same classes as one."""
        ours, theirs = self.events, other.events
        assert ours is not None
        assert theirs is not None
        return replace(
            self,
            clips=self.clips + other.clips,
            files=self.files + other.files,
            recordings=self.recordings + other.recordings,
            durations=np.concatenate([self.durations, other.durations]),
            events=Events(
                np.concatenate([ours.clip, theirs.clip + len(self)]),
                np.concatenate([ours.label, theirs.label]),
                np.concatenate([ours.onset, theirs.onset]),
                np.concatenate([ours.offset, theirs.offset]),
            ),
            listed=self.listed + other.listed,
        )

    def in_content_order(self) -> "Part":
        """The one order of clips and events that no name, path or order of rows has a say in."""
        keys = list(self.contents)
        if len(set(keys)) < len(keys):
            copies = Counter(keys)
            labels = self._with_sorted_events()
            keys = [key + labels._labels_of(row) if copies[key] > 1 else key for row, key in enumerate(keys)]
        return self.take(sorted(range(len(keys)), key=keys.__getitem__))._with_sorted_events()

    def _with_sorted_events(self) -> "Part":
        if (events := self.events) is None:
            return self
        return replace(self, events=events.take(np.lexsort((events.label, events.offset, events.onset, events.clip))))

    def _labels_of(self, row: int) -> str:
        if (events := self.events) is None:
            return "" if self.tags is None else self.tags[row].tobytes().hex()
        own = slice(events.clip.searchsorted(row), events.clip.searchsorted(row + 1))
        return str([column[own].tolist() for column in (events.onset, events.offset, events.label)])


def no_clips(classes: tuple[str, ...], *, tagged: bool) -> Part:
    return Part((), (), (), np.empty(0), classes, None, np.zeros((0, len(classes)), bool) if tagged else None, 0)
