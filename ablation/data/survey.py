"""One part of a corpus: its tables held against its audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablation.data.audio import Recording
from ablation.data.corpus import Corpus, Location
from ablation.data.inventory import audio_files, inspect_all, locate
from ablation.data.parallel import Progress
from ablation.data.part import Part
from ablation.data.tables import read_clips, read_durations, read_strong, read_tags
from ablation.errors import InputError

_ABSENT = Recording("", 0, 1)
# Tables round durations, and resampling moves them by a few samples.
_SAME_SECONDS = 0.1
_CUT_SECONDS = 0.5


@dataclass(frozen=True)
class Survey:
    location: Location
    listing: Part
    """Every listed clip, with its duration by the table, else by its audio, else NaN."""
    usable: Part
    missing: tuple[str, ...]
    unreadable: dict[str, str]
    unlabelled: tuple[str, ...]
    """Audio in the part's folder that no table lists."""
    mistimed: tuple[str, ...]
    """Usable clips whose audio contradicts the durations table. The audio counts."""

    @property
    def problem(self) -> str | None:
        """Why the part cannot be used."""
        name, folder, listed = self.location.name, self.location.folders[0], len(self.listing)
        remedy = "Complete the part, or list the parts that you have in a corpus.yaml."
        if not listed:
            return f"{self.location.labels or folder}: the {name} part has no clips. {remedy}"
        if 2 * len(self.usable) < listed:
            return f"{folder}: only {len(self.usable)} of the {listed} {name} clips are usable: {self._lost}. {remedy}"
        return None

    @property
    def notes(self) -> list[str]:
        name, notes = self.location.name, []
        if len(self.usable) < len(self.listing):
            notes.append(f"{name}: {len(self.usable)} of the {len(self.listing)} listed clips are used: {self._lost}.")
        if self.unlabelled:
            notes.append(f"{name}: audio files that no table lists are not used: {some(self.unlabelled)}.")
        if self.mistimed:
            notes.append(f"{name}: clips timed by their audio, as the durations table is off: {some(self.mistimed)}.")
        return notes

    @property
    def _lost(self) -> str:
        unreadable = [f"{clip}: {cause}" for clip, cause in self.unreadable.items()]
        lost = {"missing": self.missing, "unreadable": unreadable}
        return " and ".join(some(clips, why) for why, clips in lost.items() if clips)


def some(names: Sequence[str], noun: str = "") -> str:
    """A count with its first examples."""
    return f"{len(names)} {noun}".strip() + f" ({', '.join(names[:2])}{', ...' if len(names) > 2 else ''})"


def survey(corpus: Corpus, name: str, cache: Path, progress: Progress | None) -> Survey:
    location = corpus.parts[name]
    files: dict[str, str] = {}
    for folder in reversed(location.folders):
        files |= audio_files(folder)
    listing = _listing(location, files)
    names = locate(listing.clips, files)
    present = [files[name] for name in names if name]
    memory = str([location.folders, location.labels])
    contents = iter(inspect_all(present, cache, memory, f"Reading the {name} audio", progress))
    found = [next(contents) if name else None for name in names]
    unreadable = {clip: cause for clip, cause in zip(listing.clips, found, strict=True) if isinstance(cause, str)}

    recordings = tuple(content if isinstance(content, Recording) else _ABSENT for content in found)
    heard = np.array([recording.frames / recording.rate or np.nan for recording in recordings])
    stated = heard
    if location.durations:
        table = read_durations(location.durations)
        stated = np.array([table.get(clip, own) for clip, own in zip(listing.clips, heard.tolist(), strict=True)])
    paths = tuple(files[name] if name else "" for name in names)
    listing = replace(listing, files=paths, recordings=recordings, durations=stated)

    cut = _cut_short(listing, heard)
    for row in np.flatnonzero(cut):
        unreadable[listing.clips[row]] = f"it is truncated to {heard[row]:.1f} of its {stated[row]:.1f} s"
    keep = ~np.isnan(heard) & ~cut
    agrees = np.abs(stated - heard) <= _SAME_SECONDS
    # Official scores rest on the table's durations. Training must not depend on whether that table is there.
    durations = np.where(agrees, stated, heard) if name in corpus.tests else heard
    return Survey(
        location,
        listing,
        replace(listing, durations=durations).take(keep),
        missing=tuple(clip for clip, name in zip(listing.clips, names, strict=True) if not name),
        unreadable=unreadable,
        unlabelled=_unlisted(corpus, location, files, names),
        mistimed=tuple(listing.clips[row] for row in np.flatnonzero(keep & ~agrees)),
    )


def _listing(location: Location, files: dict[str, str]) -> Part:
    events, tags = None, None
    classes: tuple[str, ...] = ()
    if location.labels is None:
        clips = tuple(sorted(files))
    elif not location.labels.exists():
        raise InputError(f"{location.labels}: no such table, though {location.folders[0]} exists. Add its labels.")
    elif location.kind == "strong":
        clips, classes, events = read_strong(location.labels)
    elif location.kind == "weak":
        clips, classes, tags = read_tags(location.labels)
    else:
        clips = read_clips(location.labels)
    return Part(clips, (), (), np.empty(0), classes, events, tags, len(clips))


def _cut_short(listing: Part, heard: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A broken download that was converted has a sound header. It shows as labels for audio that should be there."""
    labelled_until = np.zeros(len(listing))
    if listing.events is not None:
        np.maximum.at(labelled_until, listing.events.clip, listing.events.offset)
    cut: NDArray[np.bool_] = np.minimum(labelled_until, listing.durations) > heard + _CUT_SECONDS
    return cut


def _unlisted(corpus: Corpus, location: Location, files: dict[str, str], names: list[str | None]) -> tuple[str, ...]:
    rest = files.keys() - set(names)
    for other in corpus.parts.values():
        if rest and other is not location and other.folders == location.folders and other.labels:
            rest -= set(locate(read_clips(other.labels), files))
    return tuple(sorted(rest))
