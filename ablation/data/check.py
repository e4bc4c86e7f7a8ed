"""What a corpus holds and what is wrong with it, part by part."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ablation.data.corpus import open_corpus
from ablation.data.labels import Events
from ablation.data.parallel import Progress
from ablation.data.selection import select
from ablation.data.settings import DataSettings
from ablation.data.survey import Survey, survey
from ablation.errors import InputError

# A table and an audio file state the same length with different rounding.
_ROUNDING_SECONDS = 1e-6


@dataclass(frozen=True)
class PartCheck:
    name: str
    listed: int
    clips: int
    """The listed clips whose audio is usable. `hours` and `events` are of these."""
    hours: float
    events: dict[str, int]
    """Events of each class, or clips with each tag."""
    missing: int
    unreadable: int
    unlabelled: int
    """Audio files that no table lists."""
    empty_clips: int
    """Listed clips without events or tags."""
    out_of_range: int
    """Events that end after their clip."""
    overlapping: int
    """Events that start before an earlier one of their class has ended."""
    dropped: int
    """Clips left out because a test or validation part has them too."""
    missing_files: tuple[str, ...]
    unreadable_files: dict[str, str]
    unlabelled_files: tuple[str, ...]


@dataclass(frozen=True)
class CorpusCheck:
    root: str
    name: str
    is_desed: bool
    classes: tuple[str, ...]
    parts: tuple[PartCheck, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    """Why no study can run on the corpus; empty when one can."""


def check_corpus(path: Path, cache: Path, progress: Progress | None = None) -> CorpusCheck:
    """Survey every part, then select as a study would. Raises only when `path` is no corpus at all."""
    corpus = open_corpus(path)
    surveys: dict[str, Survey] = {}
    faults: dict[str, str] = {}
    for name in corpus.parts:
        try:
            found = surveys[name] = survey(corpus, name, cache, progress)
            fault = found.problem
        except InputError as error:
            fault = str(error)
        if fault:
            faults[name] = fault
    optional = [name for name in corpus.parts if name == "real_strong" or (name in corpus.tests and name != "test")]
    problems = [fault for name, fault in faults.items() if name not in optional]
    notes = [f"{name} cannot be used. {faults[name]}" for name in optional if name in faults]

    classes: tuple[str, ...] = ()
    dropped: dict[str, int] = {}
    usable = [name for name in optional if name not in faults]
    settings = DataSettings(real_strong="real_strong" in usable)
    for test in [] if problems else [None, *(name for name in usable if name in corpus.tests)]:
        try:
            selection = select(corpus, settings, cache, test, progress)
        except InputError as error:
            (notes if test else problems).append(str(error))
            continue
        classes, dropped = selection.classes, dropped | selection.dropped
        notes += selection.notes
    parts = tuple(_part_check(found, dropped.get(name, 0)) for name, found in surveys.items())
    is_desed = not problems and corpus.is_desed
    notes = [note for note in dict.fromkeys(notes) if note not in problems]
    return CorpusCheck(str(corpus.root), corpus.name, is_desed, classes, parts, tuple(notes), tuple(problems))


def _part_check(found: Survey, dropped: int) -> PartCheck:
    listing, usable = found.listing, found.usable
    counts: list[int] = []
    empty = late = overlapping = 0
    if (events := listing.events) is not None and usable.events is not None:
        counts = np.bincount(usable.events.label, minlength=len(usable.classes)).tolist()
        empty = len(listing) - len(np.unique(events.clip))
        late = int((events.offset > listing.durations[events.clip] + _ROUNDING_SECONDS).sum())
        overlapping = _overlapping(events)
    elif listing.tags is not None and usable.tags is not None:
        counts = usable.tags.sum(axis=0).tolist()
        empty = int((~listing.tags.any(axis=1)).sum())
    return PartCheck(
        name=found.location.name,
        listed=len(listing),
        clips=len(usable),
        hours=float(usable.durations.sum() / 3600),
        events=dict(zip(usable.classes, counts, strict=True)),
        missing=len(found.missing),
        unreadable=len(found.unreadable),
        unlabelled=len(found.unlabelled),
        empty_clips=empty,
        out_of_range=late,
        overlapping=overlapping,
        dropped=dropped,
        missing_files=found.missing,
        unreadable_files=found.unreadable,
        unlabelled_files=found.unlabelled,
    )


def _overlapping(events: Events) -> int:
    count = 0
    busy_until: dict[tuple[int, int], float] = {}
    columns = (events.onset, events.offset, events.clip, events.label)
    for onset, offset, clip, label in sorted(zip(*(column.tolist() for column in columns), strict=True)):
        until = busy_until.get((clip, label), 0.0)
        count += onset < until
        busy_until[clip, label] = max(until, offset)
    return count
