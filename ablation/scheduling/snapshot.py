"""A copy of this package for queued jobs, so that an edit or an upgrade does not reach them."""

import shutil
import tempfile
from pathlib import Path

from ablation.files import digest
from ablation.runs import provenance


def take_snapshot(store: Path, package: Path = provenance.PACKAGE) -> Path:
    """Returns the folder to put on the import path. Submissions of the same code share one."""
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store, prefix=".") as scratch:
        copy = Path(scratch, "copy", package.name)
        # Modification times are kept, and so Python's and numba's caches stay valid.
        shutil.copytree(package, copy, ignore=shutil.ignore_patterns("*.tmp.*"))
        (copy / "COMMIT").write_text(provenance.commit() or "")
        files = [copy / "COMMIT", *copy.rglob("*.py")]
        folder = store / digest({path.relative_to(copy).as_posix(): digest(path.read_bytes()) for path in files})
        if not folder.exists():
            copy.parent.rename(folder)
    return folder
