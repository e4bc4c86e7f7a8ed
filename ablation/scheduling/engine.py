"""What every engine does: it takes jobs, sees each through to its end, and says what happens."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Protocol, Self

from ablation.runs.folder import Failure
from ablation.runs.job import Job


@dataclass(frozen=True)
class Ended:
    job: Job
    outcome: Literal["done", "failed"]
    cause: str | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the user should know and need not act on."""

    text: str


Event = Ended | Notice


class Engine(Protocol):
    def __enter__(self) -> Self: ...

    def __exit__(self, *error: object) -> None: ...

    def submit(self, jobs: Sequence[Job]) -> None:
        """Add jobs, at any time. They start in the order given, and each yields one `Ended`."""

    def poll(self, seconds: float) -> list[Event]:
        """Wait that long at most, and less if a job ends or none is left."""

    def withdraw(self, job: Job) -> None:
        """Stop a job. No `Ended` follows."""

    @property
    def unfinished(self) -> int:
        """The jobs whose `Ended` is still to be polled."""

    @property
    def capacity(self) -> int:
        """How many jobs run at once."""

    @property
    def active(self) -> Sequence[Job]:
        """The jobs that may be running now, here or under another coordinator."""


def settled(job: Job) -> Ended | None:
    """The end of a job that needs no worker."""
    if not job.is_settled():
        return None
    failure = job.folder.failure()
    return Ended(job, "failed", failure.cause) if failure and failure.diverged else Ended(job, "done")


def give_up(job: Job, cause: str) -> Ended:
    """Record a failure that the worker could not record itself."""
    # A full disk takes no record, and a run that another worker has taken over needs none. Timeout is an OSError.
    with suppress(OSError), job.folder.lock().acquire(timeout=1):
        if ended := settled(job):
            return ended
        job.folder.write_failure(Failure(cause))
    return Ended(job, "failed", cause)


def disk_full(job: Job) -> str:
    return (
        f"The disk that holds {job.folder.path.parent} is full, or your quota is used up. "
        "Free some space and run again: training resumes from the last checkpoint."
    )


def count_ended(events: Sequence[Event]) -> int:
    return sum(isinstance(event, Ended) for event in events)


def without(events: Sequence[Event], job: Job) -> list[Event]:
    return [event for event in events if not (isinstance(event, Ended) and event.job == job)]


def held_elsewhere(job: Job) -> Notice:
    return Notice(f"{job.label}: another process has this run. Waiting for it.")
