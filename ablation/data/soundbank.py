"""Class folders of isolated sounds: their audible stretches, and which of them share a source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ablation.data.audio import Samples, UnreadableAudioError, stream_audio
from ablation.data.inventory import audio_files
from ablation.data.parallel import Progress, in_threads
from ablation.data.tables import MAX_CLASSES, spelling_key, split_tags
from ablation.errors import InputError
from ablation.files import digest

RATE = 16_000
MIN_EVENT_SECONDS = 0.25
MIN_GAP_SECONDS = 0.4
AUDIBLE_DB = 25.0
"""A stretch is audible while it is within this of its recording's loudest tenth of a second."""
SOUND_SECONDS = 60.0
"""The bank is held in memory, so only this much of a file is used."""
SPLITS = {"test": 0.2, "validation": 0.1, "training": 0.7}

Span = tuple[float, float]
_FRAME = RATE // 100
_SILENT_POWER = 1e-10
_FREESOUND_NAMES = (
    re.compile(r"\d+-([^-]+)-[A-Za-z]+(?:-\d+)?"),  # ESC: FOLD-SOURCE-TAKE, with or without -CLASS
    re.compile(r"(\d+)-\d+-\d+-\d+"),  # UrbanSound8K: SOURCE-CLASS-OCCURRENCE-SLICE
    re.compile(r"(\d{3,})(?:_\d+|__.+)"),  # DESED's sound bank: SOURCE_TAKE; Freesound's downloads: SOURCE__USER__NAME
)
_TAKE = re.compile(r"[ _-]+(?:take[ _-]*\w+|\(\d+\)|copy)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Sound:
    name: str
    label: str
    source: str
    samples: Samples
    spans: list[Span]


@dataclass(frozen=True)
class SoundBank:
    folder: Path
    classes: tuple[str, ...]
    sounds: list[Sound]
    skipped: dict[str, str]

    def split(self, rng: np.random.Generator) -> dict[str, list[Sound]]:
        """Whole sources go to one side, also where a source has sounds in several classes."""
        sources: dict[str, set[str]] = {label: set() for label in self.classes}
        for sound in self.sounds:
            sources[sound.label].add(sound.source)
        side: dict[str, str] = {}
        for label in sorted(self.classes, key=lambda label: len(sources[label])):
            own = sorted(sources[label])
            counts = {split: sum(side.get(source) == split for source in own) for split in SPLITS}
            for source in (own[index] for index in rng.permutation(len(own)) if own[index] not in side):
                side[source] = min(SPLITS, key=lambda split: (counts[split] > 0, (counts[split] + 0.5) / SPLITS[split]))
                counts[side[source]] += 1
            if not all(counts.values()):
                raise InputError(
                    f"{self.folder / label}: training, validation and test each need a source of their own, and this "
                    f"class has too few ({len(own)}). Add sounds; takes and copies of one recording count once."
                )
        return {split: [sound for sound in self.sounds if side[sound.source] == split] for split in SPLITS}


def read_bank(folder: Path, progress: Progress | None) -> SoundBank:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Give one with a folder of sounds for each class.")
    files = audio_files(folder)
    names = sorted(name for name in files if "/" in name)
    classes = tuple(sorted({name.partition("/")[0] for name in names}))
    _check_classes(folder, classes)

    def load(name: str) -> Sound | str:
        try:
            samples = next(stream_audio(Path(files[name]), RATE, SOUND_SECONDS))
        except UnreadableAudioError as error:
            return error.cause
        samples = samples - samples.mean()
        spans = audible_spans(samples)
        return Sound(name, name.partition("/")[0], source_of(name), samples, spans) if spans else "it is silent"

    loaded = dict(zip(names, in_threads(load, names, "Reading sounds", progress), strict=True))
    skipped = {name: "it lies in no class folder" for name in sorted(files) if "/" not in name}
    skipped |= {name: cause for name, cause in loaded.items() if isinstance(cause, str)}
    sounds = _without_copies(folder, [sound for sound in loaded.values() if isinstance(sound, Sound)], skipped)
    return SoundBank(folder, classes, sounds, skipped)


def source_of(name: str) -> str:
    """What the takes of one recording have in common, from a name such as `Dog/1-100032-A.ogg`."""
    label, first, *deeper = name.split("/")
    if deeper:
        return f"{label}/{first}"
    stem = _TAKE.sub("", Path(first).stem)
    return next((found[1] for form in _FREESOUND_NAMES if (found := form.fullmatch(stem))), f"{label}/{stem}")


def audible_spans(samples: Samples) -> list[Span]:
    """In seconds. A short sound's span is lengthened to the minimum, which may pass the file's end."""
    power = np.pad(samples, (0, -len(samples) % _FRAME), "edge").reshape(-1, _FRAME).var(axis=1, dtype=np.float64)
    loudest = np.convolve(power, np.full(10, 0.1)).max()
    if loudest < _SILENT_POWER:
        return []
    audible = power > loudest * 10 ** (-AUDIBLE_DB / 10)
    edges = np.flatnonzero(np.diff(audible, prepend=False, append=False)).reshape(-1, 2) * _FRAME / RATE
    spans = merged((start, end) for start, end in edges.tolist())
    return merged((start, max(end, start + MIN_EVENT_SECONDS)) for start, end in spans)


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sounds of one class with only a short pause between them are one event."""
    events: list[Span] = []
    for start, end in sorted(spans):
        if events and start - events[-1][1] < MIN_GAP_SECONDS:
            events[-1] = (events[-1][0], max(end, events[-1][1]))
        else:
            events.append((start, end))
    return events


def _check_classes(folder: Path, classes: tuple[str, ...]) -> None:
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{folder}: it has {len(classes)} folders with WAV, FLAC, Ogg or MP3 files. "
            f"Put each class's sounds in a folder named after the class, for 1 to {MAX_CLASSES} classes."
        )
    seen: dict[str, str] = {}
    for label in classes:
        if split_tags(label) != [label] or not label.isprintable():
            raise InputError(f"{folder / label}: a tag holds no comma, semicolon or outer space. Rename the folder.")
        if (other := seen.setdefault(spelling_key(label), label)) != label:
            raise InputError(f'{folder / label}: this class is also spelt "{other}". Merge the folders, or rename one.')


def _without_copies(folder: Path, sounds: list[Sound], skipped: dict[str, str]) -> list[Sound]:
    """A copy goes, and shows that its source and the original's are one."""
    originals: dict[str, Sound] = {}
    same_as: dict[str, str] = {}

    def root(source: str) -> str:
        while source in same_as:
            source = same_as[source]
        return source

    for sound in sounds:
        original = originals.setdefault(digest(sound.samples.tobytes()), sound)
        if original is sound:
            continue
        if original.label != sound.label:
            raise InputError(f"{folder / sound.name}: this is the same audio as {original.name}. Keep it in one class.")
        skipped[sound.name] = f"it is a copy of {original.name}"
        if root(sound.source) != root(original.source):
            same_as[root(sound.source)] = root(original.source)
    return [replace(sound, source=root(sound.source)) for sound in originals.values()]
