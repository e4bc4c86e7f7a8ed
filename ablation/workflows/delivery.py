"""Puts a report in the user's folder, without losing anything that was there."""

import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from ablation.errors import InputError
from ablation.files import atomic, digest, read_json, write_json

MANIFEST = ".report.json"


def check_destination(out: Path) -> None:
    existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"{out}: {existing} is a file, and not a folder.")


def deliver(report: Path, out: Path, subject: str, trainings: Set[str], locks: Path) -> Path | None:
    """Copy a report to `out`, and return the folder to which anything in its way was moved.

    A report of the same `subject`, its settings and corpus, is replaced, unless the user has edited it or it rests
    on a training that is not among `trainings`.
    """
    contents = {
        path.relative_to(report).as_posix(): path.read_bytes() for path in report.rglob("[!.]*") if path.is_file()
    }
    files = {name: digest(content) for name, content in contents.items()}
    manifest = {"subject": subject, "trainings": sorted(trainings), "files": files}
    with FileLock(locks / f".{digest(str(out.resolve()))}.lock"):
        before: dict[str, Any] = {"subject": None, "files": {}}
        with suppress(FileNotFoundError, ValueError):  # without a manifest, nothing there counts as ours
            before = read_json(out / MANIFEST)
        names = [name for name in before["files"] | contents if (out / name).resolve().is_relative_to(out.resolve())]
        present = {name: digest((out / name).read_bytes()) for name in names if (out / name).is_file()}
        if before == manifest and present == files:
            return None
        ours = before["files"] if before["subject"] == subject and trainings >= set(before["trainings"]) else {}
        aside = out / "earlier" / f"{time.strftime('%Y%m%d-%H%M%S')}-{digest(present)[:4]}"
        for name, content in present.items():
            if content == ours.get(name) or (ours and content == files.get(name)):
                (out / name).unlink()
            else:
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (out / name).rename(aside / name)
        write_json(out / MANIFEST, manifest)
        for name, written in contents.items():
            with atomic(out / name, durable=False) as file:
                file.write(written)
    return aside if aside.exists() else None
