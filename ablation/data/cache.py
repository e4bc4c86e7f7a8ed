"""The feature cache: files of raw float32 windows, found by the content of the audio that they came from."""

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ablation.data.audio import Recording, stream_audio
from ablation.data.features import cut_windows, linear_mel, mel_filters, window_starts
from ablation.data.parallel import Progress, in_threads
from ablation.data.settings import Features
from ablation.errors import AblationError
from ablation.files import PARTIAL_SUFFIX, atomic, digest, is_disk_full, read_json, write_json

# Features that other code computed are never served as this code's.
_CODE = [digest(Path(__file__).with_name(name).read_bytes()) for name in ("audio.py", "features.py")]

# An interruption loses one shard at most, and ten times DESED still needs under 100 open files.
_SHARD_BYTES = 1 << 30


class Place(NamedTuple):
    shard: str
    row: int


class _Job(NamedTuple):
    file: str
    recording: Recording
    windows: int


def store_folder(cache: Path, features: Features) -> Path:
    return cache / "features" / digest([_CODE, features.model_dump(mode="json")])


def window_bytes(features: Features) -> int:
    return 4 * features.frames * features.mels


def fill(cache: Path, features: Features, files: dict[Recording, str], progress: Progress | None) -> dict[str, Place]:
    """Compute what is missing of `files`, and say by content where each clip's first window lies."""
    folder = store_folder(cache, features)
    places = _index(folder, features)
    if all(recording.digest in places for recording in files):
        return places
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        places = _index(folder, features)
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        jobs = [
            _Job(file, recording, len(window_starts(recording.samples(features.sample_rate), features)))
            for recording, file in files.items()
            if recording.digest not in places
        ]
        if sum(job.windows for job in jobs) * window_bytes(features) > shutil.disk_usage(folder).free:
            raise _disk_full(folder, features, jobs)
        done = 0

        def advance(task: str, count: int, _: int) -> None:
            if progress:
                progress(task, done + count, len(jobs))

        for shard in _shards(jobs, max(1, _SHARD_BYTES // window_bytes(features))):
            try:
                _write_shard(folder, features, shard, advance)
            except OSError as error:
                if is_disk_full(error):
                    raise _disk_full(folder, features, jobs[done:]) from None
                raise
            done += len(shard)
    return _index(folder, features)


def _index(folder: Path, features: Features) -> dict[str, Place]:
    """A shard counts only when it is whole, so one that was deleted or cut short is computed again."""
    places: dict[str, Place] = {}
    for listing in sorted(folder.glob("*.json")):
        with suppress(FileNotFoundError, ValueError):
            content, shard = read_json(listing), listing.with_suffix(".f32")
            if shard.stat().st_size == content["windows"] * window_bytes(features):
                name = shard.name
                places |= {clip: Place(name, row) for clip, row in content["rows"].items()}
    return places


def _shards(jobs: list[_Job], most_windows: int) -> Iterable[list[_Job]]:
    first = windows = 0
    for index, job in enumerate(jobs, start=1):
        windows += job.windows
        if windows >= most_windows or index == len(jobs):
            yield jobs[first:index]
            first, windows = index, 0


def _write_shard(folder: Path, features: Features, jobs: list[_Job], progress: Progress) -> None:
    mel_filters(features)  # Imports torch once, before the threads would race to.
    rows, windows = {}, 0
    for job in jobs:
        rows[job.recording.digest] = windows
        windows += job.windows
    name = digest(list(rows))
    with atomic(folder / f"{name}.f32") as file:

        def compute(job: _Job) -> None:
            blocks = stream_audio(Path(job.file), features.sample_rate, 60.0, expected=job.recording)
            for row, window_S in enumerate(cut_windows(blocks, features), start=rows[job.recording.digest]):
                # Written and not mapped, because a mapping meets a full disk with SIGBUS.
                content = linear_mel(window_S[None], features).tobytes()
                if os.pwrite(file.fileno(), content, row * len(content)) < len(content):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        for _ in in_threads(compute, jobs, "Computing features", progress):
            pass
    write_json(folder / f"{name}.json", {"windows": windows, "rows": rows})


def _disk_full(folder: Path, features: Features, jobs: list[_Job]) -> AblationError:
    needed = sum(job.windows for job in jobs) * window_bytes(features)
    return AblationError(
        f"{folder}: the disk or your quota is full: the feature cache needs {needed / 1e9:.2f} GB more. "
        "Free some space, or choose another --workdir. What is computed so far is kept."
    )
