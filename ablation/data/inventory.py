"""Which audio files a folder holds and what is in them, decoded once and then remembered."""

import json
import os
import time
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ablation.data.audio import AUDIO_SUFFIXES, Recording, UnreadableAudioError, inspect_audio
from ablation.data.parallel import Progress, in_threads
from ablation.errors import InputError
from ablation.files import atomic, digest, read_json

_FORMAT = 1
# File times advance in ticks. A file written within the current tick could change again and keep its times.
_SETTLED_NS = 50_000_000


def audio_files(folder: Path) -> dict[str, str]:
    """The paths of the audio under `folder` by relative name as `as_text` spells it, without hidden files."""
    found: dict[str, str] = {}
    visited = set()

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise InputError(f"{error.filename}: cannot list this folder: {error.strerror}.")

    for parent, children, names in os.walk(folder, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(parent))
        children[:] = sorted(c for c in children if c[0] != "." and os.path.realpath(f"{parent}/{c}") not in visited)
        prefix = f"{parent}/"[len(str(folder)) + 1 :]
        audio = (name for name in names if name[0] != "." and name.lower().endswith(AUDIO_SUFFIXES))
        found |= {as_text(prefix + name): f"{parent}/{name}" for name in audio}
    return found


def as_text(name: str) -> str:
    """A file's name as tables and reports can hold it: with an escape for each byte that is not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def locate(clips: Sequence[str], files: dict[str, str]) -> list[str | None]:
    """Each clip's name in `files`. A table may leave the suffix out, or predate a change of format."""
    if all(clip in files for clip in clips):
        return list(clips)
    listed = set(clips)
    by_stem: dict[str, list[str]] = {}
    for name in files.keys() - listed:
        by_stem.setdefault(_stem(name), []).append(name)

    def other_form(clip: str) -> str | None:
        names = sorted(by_stem.get(_stem(clip), []))
        if len(names) > 1:
            raise InputError(f'{files[names[0]]}: "{clip}" may mean this file or {names[1]}. List it with its suffix.')
        return names[0] if names else None

    return [clip if clip in files else other_form(clip) for clip in clips]


def _stem(name: str) -> str:
    # macOS stores accents apart from their letters, and Windows writes backslashes.
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
    return name.rpartition(".")[0] if name.lower().endswith(AUDIO_SUFFIXES) else name


def inspect_all(
    files: Sequence[str], cache: Path, memory: str, task: str, progress: Progress | None
) -> list[Recording | str]:
    """Each file's content, or why it cannot be used. Failures may be passing, so they are not remembered."""
    store = cache / "audio" / f"{digest([_FORMAT, memory])}.json"
    known: dict[str, list[Any]] = {}
    with suppress(OSError, ValueError):
        known = read_json(store)
    settled = time.time_ns() - _SETTLED_NS
    results: dict[str, Recording | str] = {}
    stamps: dict[str, tuple[str, int]] = {}
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116  building a Path for each of 260,000 files takes seconds
        except OSError as error:
            results[file] = str(error.strerror).lower()
            continue
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if (entry := known.get(file)) and entry[0] == stamp:
            results[file] = Recording(entry[1], entry[2], entry[3])
        else:
            stamps[file] = stamp, status.st_ctime_ns

    learned = False
    try:
        for file, result in zip(stamps, in_threads(_inspect, list(stamps), task, progress), strict=True):
            results[file] = result
            if isinstance(result, Recording) and stamps[file][1] < settled:
                known[file], learned = [stamps[file][0], *result], True
    finally:
        if learned:
            _remember(store, known)
    return [results[file] for file in files]


def _inspect(file: str) -> Recording | str:
    try:
        return inspect_audio(Path(file))
    except UnreadableAudioError as error:
        return error.cause


def _remember(store: Path, known: dict[str, list[Any]]) -> None:
    # Without a writable cache the next call is slower, and no less right.
    with suppress(OSError), atomic(store, durable=False) as file:
        file.write(json.dumps(known).encode())
