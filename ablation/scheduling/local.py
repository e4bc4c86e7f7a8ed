"""The engine that fills this machine's GPUs or cores with workers."""

import itertools
import signal
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ablation.errors import AblationError
from ablation.runs.job import Job, Outcome
from ablation.scheduling import machine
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
from ablation.scheduling.forkserver import ForkServer, Start, Stop
from ablation.scheduling.settings import Resources
from ablation.scheduling.watchdog import Watchdog

GRACE_SECONDS = 5.0  # for a checkpoint
PATROL_SECONDS = 0.25
# Slurm and a shutdown signal one process after another. A worker that was told to stop is taken for lost only after
# this long, when it is clear that the coordinator is not being stopped too.
SIGNAL_SPREAD_SECONDS = 3.0


@dataclass(eq=False)
class Task:
    job: Job
    crowd: int
    """The most runs, this one included, that may share its place."""
    losses: int = 0


@dataclass
class Worker:
    task: Task
    place: machine.Place
    watchdog: Watchdog
    crowd: int = 1
    """The most runs that have shared its place."""
    hung: bool = False
    withdrawn: bool = False
    stopped_at: float | None = None
    """When it ended on a SIGTERM that was not ours. It keeps its place until it is collected."""


class LocalEngine:
    """`planned` is the study's whole number of runs, finished ones included: it fixes the threads per run."""

    def __init__(self, resources: Resources, planned: int, grace_seconds: float = GRACE_SECONDS) -> None:
        self.resources, self.grace_seconds = resources, grace_seconds
        self.layout = machine.layout(resources, planned)
        self._waiting: deque[Task] = deque()
        self._elsewhere: list[Task] = []  # held by the workers of other coordinators
        self._workers: dict[int, Worker] = {}
        self._events: list[Event] = []
        self._tickets = itertools.count()
        self._server: ForkServer | None = None
        self._false_starts = 0
        self._largest_bytes = 0
        self._patrol_due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        server, self._server = self._server, None
        if server:
            server.close()

    @property
    def unfinished(self) -> int:
        return len(self._waiting) + len(self.active) + count_ended(self._events)

    @property
    def capacity(self) -> int:
        return self.layout.capacity(self._largest_bytes)

    @property
    def active(self) -> Sequence[Job]:
        here = [worker.task.job for worker in self._workers.values() if not worker.withdrawn]
        return here + [task.job for task in self._elsewhere]

    def submit(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if ended := settled(job):
                self._events.append(ended)
            else:
                self._waiting.append(Task(job, self.layout.limit))
                self._largest_bytes = max(self._largest_bytes, job.memory_bytes)
        self._fill()

    def withdraw(self, job: Job) -> None:
        self._waiting = deque(task for task in self._waiting if task.job != job)
        self._elsewhere = [task for task in self._elsewhere if task.job != job]
        self._events = without(self._events, job)
        for ticket, worker in self._workers.items():
            if worker.task.job == job and self._server:
                worker.withdrawn = True
                self._server.send(Stop(ticket, signal.SIGTERM, self.grace_seconds))

    def poll(self, seconds: float) -> list[Event]:
        deadline = time.monotonic() + seconds
        self._advance(0)
        while self.unfinished and not count_ended(self._events) and (left := deadline - time.monotonic()) > 0:
            self._advance(min(left, PATROL_SECONDS))
        events, self._events = self._events, []
        return events

    def _advance(self, seconds: float) -> None:
        if self._server is None:
            time.sleep(seconds)
        else:
            for report in self._server.receive(seconds):
                worker = self._workers[report.ticket]
                if report.status in (Outcome.STOPPED, -signal.SIGTERM) and not worker.withdrawn:
                    worker.stopped_at = time.monotonic()
                else:
                    self._collect(self._workers.pop(report.ticket), report.status)
            if self._server.gone:
                self._bury(self._server)
        if time.monotonic() >= self._patrol_due:
            self._patrol_due = time.monotonic() + PATROL_SECONDS
            self._patrol()
        self._fill()

    def _fill(self) -> None:
        """Start jobs in their order, while there is room for the next."""
        while self._waiting and (place := self._place_for(task := self._waiting[0])):
            if ended := settled(task.job):
                self._events.append(ended)
            elif task.job.folder.is_locked():
                self._wait_for_other(task)
            else:
                self._server = self._server or ForkServer(self.grace_seconds)
                if not self._server.ready:
                    return
                self._start(task, place, self._server)
            self._waiting.popleft()

    def _at(self, place: machine.Place) -> list[Worker]:
        return [worker for worker in self._workers.values() if worker.place is place]

    def _place_for(self, task: Task) -> machine.Place | None:
        if len(self._workers) < self.layout.limit:
            for place in sorted(self.layout.places, key=lambda place: len(self._at(place))):
                tasks = [task, *(worker.task for worker in self._at(place))]
                memory_bytes = sum(other.job.memory_bytes for other in tasks)
                if place.holds(len(tasks), memory_bytes) and all(len(tasks) <= other.crowd for other in tasks):
                    return place
        return None

    def _start(self, task: Task, place: machine.Place, server: ForkServer) -> None:
        ticket = next(self._tickets)
        self._workers[ticket] = Worker(task, place, Watchdog(task.job.folder, self.resources.hang_seconds))
        sharing = self._at(place)
        for worker in sharing:
            worker.crowd = max(worker.crowd, len(sharing))
        # The worker plans its memory for those that may yet join it, too.
        coming = len(self._waiting) - 1
        neighbours = min(task.crowd, place.slots, len(sharing) + coming) - 1
        server.send(Start(ticket, task.job, self.layout.threads, neighbours, place.gpu))

    def _wait_for_other(self, task: Task) -> None:
        self._elsewhere.append(task)
        self._events.append(held_elsewhere(task.job))

    def _patrol(self) -> None:
        for task in [task for task in reversed(self._elsewhere) if not task.job.folder.is_locked()]:
            self._elsewhere.remove(task)
            if ended := settled(task.job):
                self._events.append(ended)
            else:
                self._waiting.appendleft(task)
        for ticket, worker in list(self._workers.items()):
            if worker.stopped_at is not None:
                if time.monotonic() - worker.stopped_at > SIGNAL_SPREAD_SECONDS:
                    self._collect(self._workers.pop(ticket), Outcome.STOPPED)
            elif self._server and not worker.hung and worker.watchdog.has_hung():
                worker.hung = True
                self._server.send(Stop(ticket, signal.SIGUSR1, 1))  # writes the worker's stack to its log

    def _collect(self, worker: Worker, status: int) -> None:
        task, job = worker.task, worker.task.job
        if worker.withdrawn:
            return
        if ended := settled(job):
            self._events.append(ended)
        elif status == Outcome.BUSY:
            self._wait_for_other(task)
        elif status == Outcome.FAILED:
            failure = job.folder.failure()  # gone if another coordinator is already trying again
            self._events.append(Ended(job, "failed", failure.cause if failure else f"See {job.folder.log}."))
        elif status == Outcome.DISK_FULL:
            self._events.append(give_up(job, disk_full(job)))
        elif status == Outcome.OUT_OF_MEMORY and worker.crowd == 1:
            cause = "Out of memory, even with no other run beside it. Use smaller batches, or a larger device."
            self._events.append(give_up(job, cause))
        elif status == Outcome.OUT_OF_MEMORY:
            task.crowd = worker.crowd // 2
            self._retry(task, "out of memory. Trying again with fewer runs beside it.")
        elif task.losses < self.resources.retries:
            task.losses += 1
            if status == -signal.SIGKILL and not worker.hung and task.losses == self.resources.retries:
                task.crowd = 1  # it may be the kernel, short of memory
            self._retry(task, f"its worker {_fate(worker, status)}. Retry {task.losses} of {self.resources.retries}.")
        else:
            cause = f"Its worker {_fate(worker, status)}. Gave up after attempt {task.losses + 1}."
            self._events.append(give_up(job, cause))

    def _retry(self, task: Task, reason: str) -> None:
        self._waiting.appendleft(task)
        self._events.append(Notice(f"{task.job.label}: {reason}"))

    def _bury(self, server: ForkServer) -> None:
        """A server takes its workers with it. The next job starts another."""
        self._server = None
        status = server.close()
        self._false_starts = 0 if server.ready else self._false_starts + 1
        if self._false_starts and (status > 0 or self._false_starts > self.resources.retries):
            raise AblationError(
                f"The process that starts the workers {_end(status)} while it loaded its libraries. "
                "Check the installation and the free memory."
            )
        while self._workers:
            self._collect(self._workers.popitem()[1], -signal.SIGKILL)


def _fate(worker: Worker, status: int) -> str:
    if worker.hung:
        return f"hung: it gave no sign of life for {worker.watchdog.patience_seconds:g} s (see resources.hang_seconds)"
    return "was told to stop" if status == Outcome.STOPPED else _end(status)


def _end(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), perhaps for want of memory"
    return f"died of signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
