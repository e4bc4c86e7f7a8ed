"""Which code and libraries trained a run."""

import platform
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ablation.files import digest

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("ablation", "torch", "torchaudio", "numpy", "numba", "scipy", "soundfile")

# The files outside `models/` on which a run's weights and its choice of epochs depend.
TRAINING_FILES = (
    "data/audio.py",
    "data/features.py",
    "scoring/validation.py",
    "training/augmentation.py",
    "training/batches.py",
    "training/checkpoints.py",
    "training/devices.py",
    "training/graphs.py",
    "training/inference.py",
    "training/loop.py",
    "training/mean_teacher.py",
    "training/network.py",
    "training/randomness.py",
)


@cache
def package_digests() -> Mapping[str, str]:
    """Read once, so that it describes the code that this process imported and not a later edit."""
    paths = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.glob("report/templates/*.*")])
    return {path.relative_to(PACKAGE).as_posix(): digest(path.read_bytes()) for path in paths}


@cache
def code_digest(*folders: str) -> str:
    """Names today's code in some of our folders, for the keys of caches."""
    return digest([code for name, code in package_digests().items() if name.startswith(folders)])


def fingerprint(model_files: Iterable[str]) -> dict[str, str]:
    return {name: package_digests()[name] for name in sorted({*TRAINING_FILES, *model_files})}


def changed_files(attempts: Iterable[Mapping[str, Any]]) -> set[str]:
    """The files that trained a run and are different today."""
    today = package_digests()
    return {name for attempt in attempts for name, then in attempt["code"].items() if today.get(name) != then}


def changed_settings(then: Any, now: Any, key: str = "") -> set[str]:
    """The settings that a run's identity left to their defaults, and whose defaults someone has edited since."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(then[name], now[name], f"{key}.{name}".lstrip(".")) for name in then.keys() & now.keys()]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = [(before, after, key) for before, after in zip(then, now, strict=True)]
    else:
        return set() if then == now else {key}
    return {name for pair in pairs for name in changed_settings(*pair)}


@cache
def commit() -> str | None:
    """The commit of a checkout, or the one that a copy of the package notes in a file named COMMIT."""
    if (PACKAGE / "COMMIT").exists():
        return (PACKAGE / "COMMIT").read_text().strip() or None
    if not (PACKAGE.parent / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "-C", str(PACKAGE.parent), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None


@cache
def versions() -> Mapping[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in LIBRARIES}
