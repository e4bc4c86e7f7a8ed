"""The engine that gives each run a Slurm job. The jobs outlive it, and the next coordinator attaches to them."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import Timeout

from ablation.errors import AblationError, InputError
from ablation.runs.job import Job
from ablation.runs.workdir import Workdir
from ablation.scheduling import squeue
from ablation.scheduling.engine import (
    Ended,
    Event,
    Notice,
    count_ended,
    disk_full,
    give_up,
    held_elsewhere,
    settled,
    without,
)
from ablation.scheduling.ledger import Ledger, Submission
from ablation.scheduling.settings import Resources
from ablation.scheduling.snapshot import take_snapshot

COMMANDS = ("sbatch", "squeue", "scancel", "scontrol", "srun", "flock")
LOOK_SECONDS = (2.0, 30.0)  # the controller is asked less and less often while nothing changes
FILE_LAG_SECONDS = 90.0  # NFS may hide a node's new files from us for a minute
FULL_DISK_BYTES = 2**20
REFUSALS = 5
USUAL_REASONS = frozenset({"None", "Priority", "Resources", "Dependency", "BeginTime", "JobArrayTaskLimit", "Cleaning"})


@dataclass(eq=False)
class Task:
    job: Job
    submission: Submission | None = None
    """As last seen in the queue."""
    attached: bool = False
    """Someone else submitted it, and may have asked for other scores."""
    found_ending: bool = False
    """It has only ever been seen on its way out of the queue, so its end is no attempt of ours."""
    elsewhere: bool = False
    """A worker outside the queue holds the run."""
    losses: int = 0
    completed_at: float | None = None


class SlurmEngine:
    def __init__(self, resources: Resources, workdir: Workdir, study: str) -> None:
        if missing := [command for command in COMMANDS if not shutil.which(command)]:
            raise InputError(
                f"The Slurm engine needs {missing[0]}, which is not on the PATH. "
                "Run this on the cluster's login node, or use --engine local."
            )
        self.resources, self.study = resources, study
        self.capacity = resources.jobs or resources.slurm.max_jobs
        self.ledger = Ledger(workdir.slurm)
        self._cancellation = self.ledger.cancellation(study)
        self._code: Path | None = None
        self._tasks: list[Task] = []
        self._events: list[Event] = []
        self._reasons = set(USUAL_REASONS)
        self._has_looked = False
        self._errors = 0
        self._changed_at = self._look_due = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """The jobs stay queued."""

    @property
    def unfinished(self) -> int:
        return len(self._tasks) + count_ended(self._events)

    @property
    def active(self) -> Sequence[Job]:
        return [
            task.job
            for task in self._tasks
            if task.elsewhere or (task.submission and task.submission.entry.state != "PENDING")
        ]

    def submit(self, jobs: Sequence[Job]) -> None:
        before = len(self._tasks)
        for job in jobs:
            if ended := settled(job):
                self._events.append(ended)
            else:
                self._tasks.append(Task(job))
        if len(self._tasks) > before:
            self._look()

    def withdraw(self, job: Job) -> None:
        self._tasks = [task for task in self._tasks if task.job != job]
        self._events = without(self._events, job)
        if all(task.job.path != job.path for task in self._tasks):
            try:
                with self.ledger.locked():
                    self.ledger.release(self.study, [s for s in self.ledger.submissions() if s.run == job.folder.id])
            except squeue.SlurmError as error:
                self._events.append(Notice(f"{job.label}: its job could not be cancelled. {error}"))

    def poll(self, seconds: float) -> list[Event]:
        deadline = time.monotonic() + seconds
        while self._tasks and not count_ended(self._events):
            time.sleep(max(0, min(deadline, self._look_due) - time.monotonic()))
            if time.monotonic() >= self._look_due:
                self._look()
            if time.monotonic() >= deadline:
                break
        events, self._events = self._events, []
        return events

    def _look(self) -> None:
        """Bring the tasks up to date with the queue, and submit those that are not in it."""
        told = len(self._events)
        try:
            with self.ledger.locked():
                if self.ledger.cancellation(self.study) != self._cancellation:
                    raise AblationError("The study was cancelled. Run it again to go on from its checkpoints.")
                queue = self.ledger.submissions()
                self._submit(self._follow(queue), queue)
            self._has_looked, self._errors = True, 0
        except (squeue.SlurmError, InputError) as error:
            self._errors += 1
            if not self._has_looked:
                raise InputError(str(error)) from None
            if isinstance(error, InputError) and self._errors > REFUSALS:
                raise
            if self._errors == 1:
                self._events.append(Notice(f"{error}\nThe queued jobs are not affected. Trying again."))
        now = time.monotonic()
        if len(self._events) > told:
            self._changed_at = now
        shortest, longest = LOOK_SECONDS
        self._look_due = now + min(longest, max(shortest * 2 ** min(self._errors, 5), (now - self._changed_at) / 10))

    def _follow(self, queue: Sequence[Submission]) -> list[Task]:
        """Returns the tasks that need a job."""
        live = {submission.run: submission for submission in queue if submission.entry.is_live}
        by_id = {submission.entry.id: submission for submission in queue}
        remaining, homeless, attached = [], [], 0
        for task in self._tasks:
            run, known = task.job.folder.id, task.submission
            if run in live:
                attached += self._track(task, live[run])
            elif ended := settled(task.job) or (known and self._account_for(task, by_id.get(known.entry.id))):
                self._events.append(ended)
                continue
            elif task.submission is None and self._is_free(task):
                homeless.append(task)
            remaining.append(task)
        self._tasks = remaining
        if attached:
            self._events.append(Notice(f"Attached to jobs that are already in Slurm's queue: {attached}."))
        return homeless

    def _track(self, task: Task, submission: Submission) -> bool:
        """Returns whether the job is new to us."""
        known, entry = task.submission, submission.entry
        task.submission, task.elsewhere = submission, False
        if entry.state == "PENDING" and entry.reason not in self._reasons:
            self._reasons.add(entry.reason)
            self._events.append(Notice(f"Slurm keeps job {entry.id} waiting, for the reason {entry.reason}."))
        is_ending = entry.state == "COMPLETING"
        if known is None or known.entry.id != entry.id:
            submission.batch.add_waiter(entry.index, self.study)
            task.attached, task.found_ending, task.completed_at = True, is_ending, None
            return True
        task.found_ending &= is_ending
        if entry.restarts > known.entry.restarts:
            self._events.append(Notice(f"{task.job.label}: job {entry.id} was requeued, and will resume."))
        return False

    def _account_for(self, task: Task, last: Submission | None) -> Ended | None:
        """A job has left the queue with its run unsettled. `last` is Slurm's final word, if it still has one."""
        job, submission = task.job, task.submission
        assert submission is not None
        if failure := job.folder.failure():
            return Ended(job, "failed", failure.cause)
        if task.attached and (
            task.found_ending or job.folder.state() == "done" or not submission.batch.is_wanted(submission.entry.index)
        ):
            task.submission = None
            return None
        state = last.entry.state if last else "forgotten"
        if state == "COMPLETED":
            task.completed_at = task.completed_at or time.monotonic()
            if time.monotonic() - task.completed_at < FILE_LAG_SECONDS:
                return None
        if shutil.disk_usage(self.ledger.root).free < FULL_DISK_BYTES:
            return give_up(job, disk_full(job))
        fate = f"Slurm job {submission.entry.id} ended ({state}) before the run did."
        task.submission, task.losses = None, task.losses + 1
        if task.losses > self.resources.retries:
            advice = "Raise resources.slurm.memory." if state == "OUT_OF_MEMORY" else f"See {submission.log}."
            return give_up(job, f"{fate} Gave up after attempt {task.losses}. {advice}")
        self._events.append(Notice(f"{job.label}: {fate} Retry {task.losses} of {self.resources.retries}."))
        return None

    def _is_free(self, task: Task) -> bool:
        """Also clears an earlier failure, which would be taken for the next job's."""
        with suppress(Timeout), task.job.folder.lock().acquire(timeout=0):
            task.job.folder.clear_failure()
            task.elsewhere = False
            return True
        if not task.elsewhere:
            task.elsewhere = True
            self._events.append(held_elsewhere(task.job))
        return False

    def _submit(self, tasks: Sequence[Task], queue: Sequence[Submission]) -> None:
        if not tasks:
            return
        from ablation.scheduling.sbatch import submit_batch  # `status` does without submitit

        first: dict[str, Task] = {}
        for task in tasks:
            first.setdefault(task.job.path, task)  # another job for the same run attaches at the next look
        tasks = list(first.values())
        if not (size := squeue.largest_array()):
            raise InputError("This cluster has job arrays turned off (MaxArraySize is 0), and ablation needs them.")
        self._code = self._code or take_snapshot(self.ledger.root / "code")
        ours = [s.entry.array for s in queue if s.entry.is_live and s.batch.has_waiter(s.entry.index, self.study)]
        for start in range(0, len(tasks), size):
            chunk, batch = tasks[start : start + size], self.ledger.new_batch()
            batch.write([task.job for task in chunk], self.resources, self.study)
            # Slurm caps one array only. So a new one takes what the others leave, or, if that is little, follows them.
            room = self.capacity - len(ours)
            at_once, after = (room, []) if room >= min(len(chunk), self.capacity / 2) else (self.capacity, ours)
            array = submit_batch(self.ledger, batch, self.resources, self._code, at_once, sorted(set(after)))
            for index, task in enumerate(chunk):
                task.submission = Submission(batch, squeue.Entry(array, index, "PENDING", 0, "None", batch.path.name))
                task.attached, task.completed_at = False, None
            ours += [array] * len(chunk)
            self._events.append(Notice(f"Submitted Slurm job {array}, an array of {len(chunk)}."))


def cancel(workdir: Workdir, study: str) -> tuple[int, int]:
    """Stop a study's jobs and its coordinator. Returns how many were cancelled, and how many other studies wait for."""
    ledger = Ledger(workdir.slurm)
    if not ledger.is_used:
        return 0, 0
    with ledger.locked():
        ledger.note_cancellation(study)
        return ledger.release(study, ledger.submissions())


def queued(workdir: Workdir) -> set[str]:
    """The runs that wait or run in Slurm. Raises `SlurmError` if the folder has used Slurm and squeue fails."""
    ledger = Ledger(workdir.slurm)
    if not ledger.is_used or not shutil.which("squeue"):
        return set()
    return {submission.run for submission in ledger.submissions() if submission.entry.is_live}
