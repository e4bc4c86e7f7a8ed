"""What to do with runs that other code of ours trained."""

import time
from collections.abc import Mapping
from typing import Any

from filelock import Timeout

from ablation.analysis.wording import counted
from ablation.errors import AblationError, InputError, suggest
from ablation.runs.folder import RunFolder
from ablation.scheduling.slurm import queued
from ablation.workflows.workspace import Workspace

CHOICES = ("reuse", "retrain")


def settle_changed_code(space: Workspace, runs: Mapping[RunFolder, Mapping[str, Any]], choice: str | None) -> None:
    """`runs` has each run's settings as of today."""
    if choice not in (None, *CHOICES):
        raise InputError(f'--changed-code cannot be "{choice}". {suggest(str(choice), CHOICES)}')
    changed = {folder: what for folder, settings in runs.items() if (what := folder.changed_code(settings))}
    waiting = queued(space.workdir) if changed else set()
    # A run that has nothing to show yet just starts again, unless a worker is at it or on its way.
    for folder in list(changed):
        if folder.state() in ("pending", "failed") and not folder.checkpoints() and folder.id not in waiting:
            _supersede(space, folder, runs[folder])
            del changed[folder]
    if not changed:
        return
    files = ", ".join(sorted(set().union(*changed.values())))
    if choice is None:
        raise InputError(
            f"Other code trained {len(changed)} of this study's runs: {files} changed since.\n"
            "Add --changed-code reuse to keep them, or --changed-code retrain to train them again, which deletes "
            "nothing. With make, write CHANGED_CODE=reuse. `ablation report` works either way."
        )
    if choice == "retrain":
        if any(folder.id in waiting for folder in changed):
            raise AblationError("Slurm still has jobs of these runs, with the other code. Run `ablation cancel` first.")
        for folder in changed:
            _supersede(space, folder, runs[folder])
        space.observer.note(f"Moved {counted(len(changed), 'run')} of other code to {space.workdir.superseded}.")
    else:
        space.observer.note(f"Reusing {counted(len(changed), 'run')} from before {files} changed.")


def _supersede(space: Workspace, folder: RunFolder, settings: Mapping[str, Any]) -> None:
    try:
        with folder.lock().acquire(timeout=2):
            if folder.changed_code(settings):  # another coordinator may have got here first
                space.workdir.superseded.mkdir(exist_ok=True)
                folder.path.rename(space.workdir.superseded / f"{folder.id}-{time.time_ns()}")
    except Timeout:
        raise AblationError(f"{folder.path} is being trained by the other code now. Stop that first.") from None
