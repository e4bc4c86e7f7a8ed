"""The disk space that could be freed. No run that a study may ask for is ever on the list."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ablation.errors import AblationError, InputError, suggest
from ablation.files import PARTIAL_SUFFIX
from ablation.runs.workdir import Workdir
from ablation.scheduling.slurm import queued


@dataclass(frozen=True)
class Removable:
    kind: str
    what: str
    paths: tuple[Path, ...]
    size_bytes: int


def removable(workdir: Workdir) -> list[Removable]:
    leftovers = [*workdir.runs.rglob(f".*{PARTIAL_SUFFIX}"), *workdir.runs.glob("*/checkpoints/*.damaged")]
    kinds = {
        "cache": (
            "features, scores and the demo corpus, which are made again when needed",
            [workdir.cache, workdir.demo],
        ),
        "leftovers": ("half-written and damaged files", leftovers),
        "slurm": ("Slurm's logs and copies of the code", [workdir.slurm]),
        "superseded": (
            "runs of older code that were trained again; these cannot be brought back",
            [workdir.superseded],
        ),
    }
    return [
        Removable(kind, what, tuple(path for path in paths if path.exists()), sum(map(_size, paths)))
        for kind, (what, paths) in kinds.items()
    ]


def delete(workdir: Workdir, kinds: Sequence[str]) -> int:
    """Returns the bytes freed."""
    found = {item.kind: item for item in removable(workdir)}
    for kind in kinds:
        if kind not in found:
            raise InputError(f'--delete cannot be "{kind}". {suggest(kind, found)}')
    if queued(workdir) or any(workdir.run(path.name).is_locked() for path in workdir.runs.glob("[!.]*")):
        raise AblationError(
            f"Runs of {workdir.root} are training or queued, and may need these files. Try again later."
        )
    for path in (path for kind in set(kinds) for path in found[kind].paths):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return sum(found[kind].size_bytes for kind in set(kinds))


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
