"""What to do with runs that other code of ours trained."""

import time
from collections.abc import Iterable

from filelock import Timeout

from ablation.errors import AblationError, InputError, suggest
from ablation.runs.folder import RunFolder
from ablation.runs.provenance import changed_files
from ablation.workflows.workspace import Workspace

CHOICES = ("reuse", "retrain")


def settle_changed_code(space: Workspace, folders: Iterable[RunFolder], choice: str | None) -> None:
    if choice not in (None, *CHOICES):
        raise InputError(f'--changed-code cannot be "{choice}". {suggest(str(choice), CHOICES)}')
    changed = {folder: files for folder in folders if (files := changed_files(folder.attempts()))}
    # A run that has nothing to show yet just starts again, unless a worker is at it.
    empty = [f for f in changed if f.state() in ("pending", "failed") and not f.checkpoints()]
    for folder in empty:
        _supersede(space, folder)
        del changed[folder]
    if not changed:
        return
    files = ", ".join(sorted({f"ablation/{name}" for names in changed.values() for name in names}))
    if choice is None:
        raise InputError(
            f"{len(changed)} of this study's runs were trained by other code: {files} changed since.\n"
            "Add --changed-code reuse to keep them, or --changed-code retrain to train them again, which deletes "
            "nothing. With make, write CHANGED_CODE=reuse. `ablation report` works either way."
        )
    if choice == "retrain":
        for folder in changed:
            _supersede(space, folder)
        space.observer.note(f"Moved {len(changed)} runs of other code to {space.workdir.superseded}.")
    else:
        space.observer.note(f"Reusing {len(changed)} runs from before {files} changed.")


def _supersede(space: Workspace, folder: RunFolder) -> None:
    try:
        with folder.lock().acquire(timeout=2):
            if changed_files(folder.attempts()):  # another coordinator may have got here first
                space.workdir.superseded.mkdir(exist_ok=True)
                folder.path.rename(space.workdir.superseded / f"{folder.id}-{time.time_ns()}")
    except Timeout:
        raise AblationError(f"{folder.path} is being trained by the other code now. Stop that first.") from None
