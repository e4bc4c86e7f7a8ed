"""Opens the store. Only for a process that is given over to MLflow: it changes the environment and the folder."""

import gc
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from ablation.files import atomic
from ablation.tracking.location import PRIVATE, Location

if TYPE_CHECKING:
    from mlflow import MlflowClient

REQUEST_SECONDS = 10
OPTIONAL_LIBRARIES = ("pandas", "numpy", "scipy", "pyarrow")


def load_mlflow(location: Location) -> None:
    """Importing is most of what a mirror costs, so do less of it."""
    if "mlflow" in sys.modules:
        return
    # A request that is sent again could create a run twice. The next pass is our retry.
    os.environ.update(PRIVATE, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", MLFLOW_ENABLE_ASYNC_LOGGING="false")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(REQUEST_SECONDS))
    gc.disable()
    if location.file:
        # Tracking needs none of these (mlflow-skinny ships without them), but imports them if it can.
        sys.modules.update(dict.fromkeys(OPTIONAL_LIBRARIES))  # type: ignore[arg-type]
        import mlflow.store.tracking.sqlalchemy_store
    import mlflow  # noqa: F401

    gc.freeze()
    gc.enable()


def connect(location: Location) -> "MlflowClient":
    load_mlflow(location)
    from mlflow import MlflowClient

    if location.artifacts is None:
        return MlflowClient(location.uri)
    uri, artifacts = location.uri, location.artifacts.as_uri()
    if file := location.file:
        with FileLock(file.with_name(f".{file.name}.lock")):
            if not file.exists() or not file.stat().st_size:
                _create(file, artifacts)
        if not location.uri:
            _follow_move(file, artifacts)
        os.chdir(file.parent)  # not every path survives as a URI
        uri = f"sqlite:///{file.name}"
    _prepare(uri, artifacts)
    return MlflowClient(uri)


def _prepare(uri: str, artifacts: str) -> None:
    """Give a database its tables. The client would do so too, but with ./mlruns for the artifacts."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    store = SqlAlchemyStore(uri, artifacts)  # type: ignore[no-untyped-call]
    store.engine.dispose()  # a pooled connection would hold on to a file that has been deleted or replaced


def _create(file: Path, artifacts: str) -> None:
    """MLflow's migrations cannot be interrupted and wait for the disk at every step, so they run on a scratch file."""
    from sqlalchemy import Engine, event

    def hurry(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder) / "mlflow.db"
        event.listen(Engine, "connect", hurry)
        try:
            _prepare(f"sqlite:///{scratch}", artifacts)
        finally:
            event.remove(Engine, "connect", hurry)
        Path(f"{file}-journal").unlink(missing_ok=True)  # that of a deleted store would be rolled back into this one
        with atomic(file) as new:
            new.write(scratch.read_bytes())


def _follow_move(file: Path, artifacts: str) -> None:
    """MLflow notes absolute paths, so a work folder that was moved or copied would write to its old place."""
    with closing(sqlite3.connect(file, timeout=REQUEST_SECONDS)) as database, database:
        (default,) = database.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old = default.removesuffix("/0")
        if old != artifacts and old.endswith("/mlartifacts"):
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, artifacts))
