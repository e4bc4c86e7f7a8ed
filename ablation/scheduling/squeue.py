"""Slurm's queue. It is read with squeue alone, since sacct knows nothing on a cluster without accounting."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from ablation.errors import AblationError

ANSWER_SECONDS = 120
ENDED_STATES = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)


class SlurmError(AblationError):
    """A Slurm command failed, which says nothing about the jobs."""


@dataclass(frozen=True)
class Entry:
    """One task of a job array."""

    array: int
    index: int
    state: str
    restarts: int
    reason: str
    batch: str
    """The first word of the job's comment."""

    @property
    def id(self) -> str:
        return f"{self.array}_{self.index}"

    @property
    def is_live(self) -> bool:
        return self.state not in ENDED_STATES


def entries(name: str) -> list[Entry]:
    """The tasks of that job name, of any user, with those that ended in the last few minutes."""
    columns = ",".join(
        f"{name}:|" for name in ("ArrayJobID", "ArrayTaskID", "State", "RestartCnt", "Reason", "Comment")
    )
    listing = call("squeue", "--all", "--array", "--noheader", "--states=all", f"--name={name}", f"--Format={columns}")
    # Tasks that were cancelled before they started may stay on one line, with a range for an index.
    rows = re.findall(r"^(\d+)\|(\d+)\|(\w+)\|(\d+)\|([^|\n]*)\|([\w-]+)", listing, re.MULTILINE)
    return [Entry(int(array), int(index), state, int(n), why, batch) for array, index, state, n, why, batch in rows]


def scancel(tasks: Iterable[Entry]) -> None:
    # Pending tasks go first, or one would start in the place of a running one.
    if ids := [task.id for task in sorted(tasks, key=lambda task: task.state != "PENDING")]:
        call("scancel", "--quiet", *ids)


def largest_array() -> int:
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", call("scontrol", "show", "config"))
    return min(map(int, limits), default=1000)


def call(*command: str) -> str:
    # A user's defaults, such as SQUEUE_PARTITION or SCANCEL_STATE, would hide jobs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, check=False, env=environment, timeout=ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]} failed: {error}") from None
    if answer.returncode:
        raise SlurmError(f"{command[0]} failed: {answer.stderr.strip()}")
    return answer.stdout
