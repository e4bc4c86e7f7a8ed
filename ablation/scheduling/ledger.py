"""What a work folder has handed to Slurm: which run each task of an array is, and which studies wait for it."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from ablation.files import digest, read_json, write_json
from ablation.runs.job import Job
from ablation.scheduling import squeue
from ablation.scheduling.settings import Resources


@dataclass(frozen=True)
class Batch:
    """One job array. Its folder is complete before sbatch is called, so its jobs never need their coordinator."""

    path: Path

    @cached_property
    def runs(self) -> list[str]:
        return list(read_json(self.path / "runs.json"))

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def write(self, jobs: Sequence[Job], resources: Resources, study: str) -> None:
        for index, job in enumerate(jobs):
            job.save(self.path / "jobs" / f"{index}.json")
            self.add_waiter(index, study)
        write_json(self.path / "resources.json", resources.model_dump(mode="json"))
        write_json(self.path / "runs.json", [job.folder.id for job in jobs])

    def job(self, index: int) -> Job:
        return Job.load(self.path / "jobs" / f"{index}.json")

    def resources(self) -> Resources:
        return Resources.model_validate(read_json(self.path / "resources.json"))

    def stalls(self, index: int) -> Path:
        """Counts the task's starts in a row that reached the time limit without progress."""
        return self.path / "stalls" / f"{index}.json"

    def add_waiter(self, index: int, study: str) -> None:
        mark = self._mark(index, study)
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()

    def remove_waiter(self, index: int, study: str) -> None:
        self._mark(index, study).unlink(missing_ok=True)

    def has_waiter(self, index: int, study: str) -> bool:
        return self._mark(index, study).exists()

    def is_wanted(self, index: int) -> bool:
        return any((study / str(index)).exists() for study in (self.path / "waiting").iterdir())

    def _mark(self, index: int, study: str) -> Path:
        return self.path / "waiting" / digest(study) / str(index)


@dataclass(frozen=True)
class Submission:
    """A run in Slurm's queue."""

    batch: Batch
    entry: squeue.Entry

    @property
    def run(self) -> str:
        return self.batch.runs[self.entry.index]

    @property
    def log(self) -> Path:
        return self.batch.logs / f"{self.entry.id}_0_log.out"


class Ledger:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.job_name = f"ablation-{digest(str(self.root))[:8]}"
        self.sbatch_lock = self.root / "sbatch.lock"
        self._batches: dict[str, Batch] = {}

    @property
    def is_used(self) -> bool:
        return (self.root / "batches").exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this from reading the queue until acting on it, so that two coordinators submit a run once."""
        with FileLock(self.root / "queue.lock"):
            with FileLock(self.sbatch_lock):
                pass  # a killed coordinator's sbatch may still be on its way
            yield

    def new_batch(self) -> Batch:
        return self._batch(f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}")

    def submissions(self) -> list[Submission]:
        """The oldest first. Jobs of a work folder that was deleted and made again have no batch, and are left out."""
        entries = sorted(squeue.entries(self.job_name), key=lambda entry: (entry.array, entry.index))
        known = {name for name in {entry.batch for entry in entries} if self._batch(name).path.exists()}
        return [Submission(self._batch(entry.batch), entry) for entry in entries if entry.batch in known]

    def cancellation(self, study: str) -> str | None:
        """A token that changes whenever the study is cancelled."""
        path = self._cancellation(study)
        return str(read_json(path)) if path.exists() else None

    def note_cancellation(self, study: str) -> None:
        write_json(self._cancellation(study), uuid.uuid4().hex)

    def release(self, study: str, submissions: Sequence[Submission]) -> tuple[int, int]:
        """The study stops waiting. Returns how many jobs were cancelled, and how many are left for other studies."""
        unwanted, spared = [], 0
        for submission in submissions:
            batch, entry = submission.batch, submission.entry
            if entry.is_live:
                waited = batch.has_waiter(entry.index, study)
                batch.remove_waiter(entry.index, study)
                if batch.is_wanted(entry.index):
                    spared += waited
                elif waited or entry.state != "COMPLETING":  # an earlier scancel may have failed
                    unwanted.append(entry)
        squeue.scancel(unwanted)
        return len(unwanted), spared

    def _batch(self, name: str) -> Batch:
        return self._batches.setdefault(name, Batch(self.root / "batches" / name))

    def _cancellation(self, study: str) -> Path:
        return self.root / "cancelled" / f"{digest(study)}.json"
