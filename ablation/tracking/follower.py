"""The process that copies run folders to MLflow.

    python -m ablation.tracking.follower WORKDIR follow EXPERIMENT | catch-up | audit

Being a process, it can be ended however a server hangs, and MLflow's logging, which may quote
credentials, goes nowhere. A line on its input asks for the last pass; its output is the outcome, as JSON.
"""

import json
import os
import signal
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from ablation.errors import AblationError
from ablation.files import atomic, digest, read_json, write_json
from ablation.runs.workdir import Workdir
from ablation.tracking.connection import connect, load_mlflow
from ablation.tracking.entries import Listing, file_versions, list_entries
from ablation.tracking.location import Location
from ablation.tracking.record import StudyRecord, mirror_folder, records_folder

if TYPE_CHECKING:
    from ablation.tracking.experiment import Experiment

PAUSE_SECONDS = (2.0, 60.0)
CPU_SHARE = 0.03
ORPHAN_SECONDS = (2.0, 8.0)  # for the workers of a killed coordinator to end, and then for the last pass


def pulse_file(workdir: Workdir) -> Path:
    """Touched by whichever follower is getting on, so that waiting for one is not mistaken for a hang."""
    return mirror_folder(workdir) / ".pulse"


class Follower:
    def __init__(self, location: Location, name: str) -> None:
        self.location, self.workdir, self.name = location, location.workdir, name
        self.folder = records_folder(self.workdir, name)
        self.stamp = self.folder / f"{digest(str(location))}.stamp"
        self.me = uuid.uuid4().hex
        self.records: list[StudyRecord] = []
        self.record_versions: dict[str, str] = {}
        self.experiment: Experiment | None = None
        self.mirrored: str | None = None

    def make_pass(self, *, full: bool, audit: bool = False) -> int:
        """A full pass asks the store what it holds; the others write only what changed since the one before."""
        self.location.check()
        listing = self._list()
        if not full and listing.version == self.mirrored and self.experiment and self.experiment.is_at_rest:
            return listing.runs
        if audit or listing.problems or not self._is_stamped(listing):
            load_mlflow(self.location)
            with FileLock(mirror_folder(self.workdir) / ".lock"):
                listing = self._list()  # whoever held the lock may have written something newer
                self._write(listing, full, audit)
        if listing.problems:
            raise AblationError(listing.problems[0])
        return listing.runs

    def _list(self) -> Listing:
        if (versions := file_versions(self.folder.glob("*.json"))) != self.record_versions:
            self.records, self.record_versions = StudyRecord.load_all(self.workdir, self.name), versions
        if not self.records:
            raise AblationError(f"{self.folder} holds no record of the study.")
        return list_entries(self.workdir, self.records)

    def _write(self, listing: Listing, full: bool, audit: bool) -> None:
        from ablation.tracking.experiment import Experiment

        pulse = pulse_file(self.workdir).touch
        writer = self.folder / ".writer"
        experiment, self.experiment = self.experiment, None
        fresh = full or not writer.exists() or writer.read_text() != self.me
        if experiment is None or fresh:
            writer.write_text(self.me)
            experiment = Experiment(connect(self.location), self.location, self.name, self._origin(), pulse)
            fresh = True
        experiment.mirror(listing, audit)
        self.experiment, self.mirrored = experiment, listing.version
        # Only a fresh look can have seen what was deleted in the UI.
        if fresh and experiment.is_at_rest and not listing.problems and (store := self.location.fingerprint()):
            write_json(self.stamp, [listing.version, store], durable=False)

    def _is_stamped(self, listing: Listing) -> bool:
        with suppress(FileNotFoundError, ValueError):
            return bool(read_json(self.stamp) == [listing.version, self.location.fingerprint()])
        return False

    def _origin(self) -> str:
        path = mirror_folder(self.workdir) / "origin"
        if not path.exists():
            with atomic(path) as file:
                file.write(uuid.uuid4().hex.encode())
        return path.read_text()


def follow(follower: Follower, finish: threading.Event) -> None:
    shortest, longest = PAUSE_SECONDS
    while not finish.is_set():
        loaded, start = "mlflow" in sys.modules, time.process_time()
        with suppress(Exception):  # the last pass will say what is still wrong
            follower.make_pass(full=False)
        cost = time.process_time() - start if loaded == ("mlflow" in sys.modules) else 0.0
        finish.wait(min(max(shortest, cost / CPU_SHARE), longest))


def last_pass(follower: Follower, audit: bool) -> int:
    try:
        return follower.make_pass(full=True, audit=audit)
    except AblationError:
        raise
    except Exception:  # another work folder may have created the experiment in the same instant
        return follower.make_pass(full=True, audit=audit)


def _listen(finish: threading.Event) -> None:
    if not os.read(0, 1):
        time.sleep(ORPHAN_SECONDS[0])
    finish.set()
    os.read(0, 1)  # returns once the coordinator is gone
    time.sleep(ORPHAN_SECONDS[1])
    os._exit(1)


def main(root: str, mode: str, name: str = "") -> dict[str, Any]:
    location = Location.configured(Workdir(Path(root)))
    finish = threading.Event()
    threading.Thread(target=_listen, args=(finish,), daemon=True).start()
    runs, problems = 0, []
    try:
        if mode == "follow":
            followers = [Follower(location, name)]
            follow(followers[0], finish)
        else:
            experiments = dict.fromkeys(record.experiment for record in StudyRecord.load_all(location.workdir))
            followers = [Follower(location, experiment) for experiment in experiments]
        for follower in followers:
            try:
                runs += last_pass(follower, audit=mode == "audit")
            except AblationError as error:  # one study's damaged folder need not hold up the others
                problems.append(str(error))
    except Exception as error:
        problems.append(location.explain(error))
    return {"runs": runs, "problem": problems[0] if problems else None}


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C there are stopped runs to mirror
    answer = os.dup(1)
    os.dup2(2, 1)  # MLflow prints links, credentials and all
    outcome = main(*sys.argv[1:])
    with suppress(BrokenPipeError):
        os.write(answer, json.dumps(outcome).encode())
    os._exit(0)  # tearing down MLflow's modules is slow
