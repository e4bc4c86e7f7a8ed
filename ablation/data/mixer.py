"""A whole corpus in DESED's layout, mixed from class folders of isolated sounds."""

import shutil
import uuid
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ablation.data.audio import write_wav
from ablation.data.corpus import DESED_LAYOUT, MIX_RECORD, OWN_PARTS
from ablation.data.labels import Events
from ablation.data.parallel import Progress, in_threads
from ablation.data.soundbank import RATE, Sound, SoundBank, read_bank
from ablation.data.soundscape import Sources, compose
from ablation.data.tables import write_events, write_rows
from ablation.errors import AblationError, InputError
from ablation.files import PARTIAL_SUFFIX, write_json

SHARES = {"weak": 0.25, "unlabelled": 0.5, "validation": 0.2, "test": 0.4}
"""Clips of the other parts for each strong clip."""
MAX_CLIPS = 1_000_000
SECONDS = (1.0, 600.0)
# Clips without events show false alarms best. Weak tables have none, as in DESED.
_EMPTY_SHARE = 0.02


def mix(
    soundbank: Path,
    out: Path,
    *,
    clips: int = 1000,
    seed: int = 0,
    seconds: float = 10.0,
    progress: Progress | None = None,
) -> tuple[str, ...]:
    """Write a corpus with `clips` strong clips to `out`, and return a sentence for each sound that was skipped.

    The same bank and seed give the same corpus.
    """
    if not 1 <= clips <= MAX_CLIPS:
        raise InputError(f"Cannot mix {clips} strong clips. Ask for 1 to {MAX_CLIPS}.")
    if not SECONDS[0] <= seconds <= SECONDS[1]:
        raise InputError(f"Cannot mix clips of {seconds:g} s. Ask for {SECONDS[0]:g} to {SECONDS[1]:g} s.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: this exists and is not an empty folder. Remove it, or name a new folder.")
    if out.resolve().is_relative_to(soundbank.resolve()):
        raise InputError(f"{out}: this lies inside the sound bank, where it would be a class. Name a folder outside.")
    bank = read_bank(soundbank, progress)
    sizes = {"strong": clips} | {
        part: max(round(share * clips), len(bank.classes), 2) for part, share in SHARES.items()
    }
    write_corpus(bank, out, sizes, seed, seconds, progress)
    return tuple(f"{name} is not used: {cause}." for name, cause in bank.skipped.items())


def write_corpus(
    bank: SoundBank,
    out: Path,
    sizes: dict[str, int],
    seed: int,
    seconds: float,
    progress: Progress | None,
    *,
    synthetic_demo: bool = False,
) -> None:
    """The corpus appears at `out` whole or not at all."""
    sides = bank.split(np.random.default_rng([seed, len(OWN_PARTS)]))
    out = out.resolve()
    partial = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        partial.mkdir(parents=True)
        needed, free = 2 * RATE * seconds * sum(sizes.values()), shutil.disk_usage(partial).free
        if needed > free:
            raise InputError(
                f"{out}: the corpus needs {needed / 1e9:.1f} GB; {free / 1e9:.1f} are free. Mix fewer clips."
            )
        parts: dict[str, Any] = {}
        for part, size in sizes.items():
            sounds = sides.get(part, sides["training"])
            used = _write_part(partial, part, size, bank.classes, sounds, seed, seconds, progress)
            parts[part] = {"clips": size, "sources": sorted({s.source for s in sounds if s.name in used})}
            parts[part]["sounds"] = sorted(used)
        record = {
            "made_by": f"ablation {version('ablation')}",
            "soundbank": bank.folder.resolve().name,
            "seed": seed,
            "seconds": seconds,
            "synthetic_demo": synthetic_demo,
            "credit": _carry_credit(bank.folder, partial),
            "classes": bank.classes,
            "skipped": bank.skipped,
            "parts": parts,
        }
        write_json(partial / MIX_RECORD, record)
        partial.replace(out)
    except OSError as error:
        raise AblationError(f"{out}: cannot write the corpus: {error.strerror}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write_part(
    root: Path,
    part: str,
    size: int,
    classes: tuple[str, ...],
    sounds: list[Sound],
    seed: int,
    seconds: float,
    progress: Progress | None,
) -> set[str]:
    """Returns the sounds that were used."""
    audio, labels, durations = DESED_LAYOUT[part]
    folder, table = root / "audio" / audio, root / "metadata" / labels
    folder.mkdir(parents=True)
    names = [f"{part}_{index:05}.wav" for index in range(size)]
    by_class = _by_class(sounds, classes)

    def make(index: int) -> tuple[list[tuple[float, float, int]], list[str]]:
        # A generator for each clip keeps the corpus the same on any number of cores.
        rng = np.random.default_rng([seed, OWN_PARTS.index(part), index])
        empty = rng.random() < _EMPTY_SHARE and index >= len(classes) and part != "weak"
        clip = compose(by_class, None if empty else index % len(classes), seconds, rng)
        write_wav(folder / names[index], clip.samples, RATE)
        return clip.events, clip.sounds

    events, used = zip(*in_threads(make, range(size), f"Mixing the {part} clips", progress), strict=True)
    if part == "unlabelled":
        write_rows(table, ["filename"], zip(names))
    elif part == "weak":
        tags = (",".join(sorted({classes[label] for *_, label in own})) for own in events)
        write_rows(table, ["filename", "event_labels"], zip(names, tags, strict=True))
    else:
        rows = [(clip, label, onset, offset) for clip, own in enumerate(events) for onset, offset, label in own]
        write_events(table, Events(*map(np.array, zip(*rows, strict=True))), names, classes)
    if durations:
        length = round(seconds * RATE) / RATE
        write_rows(root / "metadata" / durations, ["filename", "duration"], ((name, length) for name in names))
    origins = ((name, sound) for name, own in zip(names, used, strict=True) for sound in own)
    write_rows(root / "sources" / f"{part}.tsv", ["filename", "sound"], origins)
    return {sound for own in used for sound in own}


def _by_class(sounds: list[Sound], classes: Sequence[str]) -> list[Sources]:
    grouped: dict[str, dict[str, list[Sound]]] = {label: {} for label in classes}
    for sound in sounds:
        grouped[sound.label].setdefault(sound.source, []).append(sound)
    return [list(sources.values()) for sources in grouped.values()]


def _carry_credit(bank: Path, corpus: Path) -> str | None:
    """Copy the bank's credits, and make a line for reports from their first paragraph."""
    file = next((file for file in sorted(bank.iterdir()) if file.stem.lower() == "credits" and file.is_file()), None)
    if file is None:
        return None
    shutil.copyfile(file, corpus / file.name)
    paragraph = file.read_text(encoding="utf-8-sig", errors="replace").strip().split("\n\n")[0]
    lines = [text for line in paragraph.splitlines()[:3] if (text := line.strip("# \t"))]
    return f"Mixed from {', '.join(lines)[:300] or bank.name} (credits for each recording: {file.name} in the corpus)"
