"""What this machine offers to runs: cards, cores and memory, within the limits of a container or a Slurm job."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from ablation.data import parallel
from ablation.errors import AblationError
from ablation.scheduling.settings import Resources

MIB = 2**20
WORKER_BYTES = 200 * MIB  # what a forked worker does not share with its siblings
CUDA_CONTEXT_BYTES = 600 * MIB  # on the card
CUDA_WORKER_BYTES = 2048 * MIB  # on the host
GPU_THREADS = 4  # they only gather batches and score
ROOT = Path("/")


@dataclass(frozen=True)
class Gpu:
    selector: str
    """The value of CUDA_VISIBLE_DEVICES that shows this card alone."""
    free_bytes: int
    """0 where the driver does not say, as for a MIG slice. Such a card takes one run."""


@dataclass(frozen=True)
class Place:
    """Where runs share memory: a card, or the CPUs together."""

    gpu: str | None
    slots: int
    free_bytes: int

    def holds(self, runs: int, memory_bytes: int) -> bool:
        """Whether that many runs, with that estimate in all, fit. One run is always tried: an estimate can be wrong."""
        overhead = CUDA_CONTEXT_BYTES if self.gpu else WORKER_BYTES
        return runs == 1 or (runs <= self.slots and memory_bytes + runs * overhead <= self.free_bytes)


@dataclass(frozen=True)
class Layout:
    places: tuple[Place, ...]
    threads: int
    limit: int
    """The most runs on all places together."""

    def capacity(self, memory_bytes: int) -> int:
        fitting = (place.holds(n, n * memory_bytes) for place in self.places for n in range(1, place.slots + 1))
        return min(self.limit, sum(fitting))


def layout(resources: Resources, planned: int) -> Layout:
    """Divide the machine among a study of `planned` runs.

    A CPU's sums depend on the thread count. So that follows from the cores and the size of the whole study alone,
    and not from `jobs`, free memory or how many runs are left.
    """
    cards, count, memory = gpus(), cores(), memory_bytes()
    if not cards:
        threads = resources.threads or max(1, count // max(1, planned))
        limit = resources.jobs or max(1, count // threads)
        return Layout((Place(None, limit, memory),), threads, limit)
    slots = resources.runs_per_gpu or math.ceil((resources.jobs or 1) / len(cards))
    limit = max(1, min(resources.jobs or count, slots * len(cards), memory // CUDA_WORKER_BYTES))
    threads = resources.threads or max(1, min(GPU_THREADS, count // limit))
    return Layout(tuple(Place(card.selector, slots, card.free_bytes) for card in cards), threads, limit)


def capacity(resources: Resources, memory_bytes: int, jobs: int) -> int:
    """How many of a study's `jobs` runs, each of that size, would train at once here."""
    return max(1, min(jobs, layout(resources, jobs).capacity(memory_bytes)))


def gpus() -> list[Gpu]:
    """The visible cards. nvidia-smi names them, because importing torch costs seconds and CUDA cannot be forked."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "" or not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    except subprocess.TimeoutExpired:
        raise AblationError(
            'nvidia-smi does not answer. Check the driver, or set CUDA_VISIBLE_DEVICES="" to train on the CPU.'
        ) from None
    rows = [row for line in answer.stdout.splitlines() if len(row := line.split(", ")) == 3]
    cards = {index: Gpu(uuid, int(free) * MIB if free.isdigit() else 0) for index, uuid, free in rows}
    if visible is None:
        return list(cards.values())
    chosen = []
    for name in dict.fromkeys(entry.strip() for entry in visible.split(",")):
        matches = [
            card.free_bytes
            for index, card in cards.items()
            if name == index or (name.startswith("GPU-") and card.selector.startswith(name))
        ]
        if len(matches) != 1 and not name.startswith("MIG-"):
            break  # as CUDA does: an entry that names no card hides those after it
        # The user's entry is passed on as it is, since CUDA may number the cards otherwise than nvidia-smi.
        chosen.append(Gpu(name, sum(matches)))
    return chosen


def cores() -> int:
    counts = [parallel.cores()]
    for group in _control_groups("cpu"):
        match _words(group, "cpu.max") or _words(group, "cpu.cfs_quota_us") + _words(group, "cpu.cfs_period_us"):
            case [quota, period] if quota.isdigit():
                counts.append(max(1, int(quota) // int(period)))
    return min(counts)


def memory_bytes() -> int:
    """The memory that is free now. Cached files count as free, since the kernel gives them up."""
    free = [int(psutil.virtual_memory().available)]
    for group in _control_groups("memory"):
        match _words(group, "memory.max") or _words(group, "memory.limit_in_bytes"):
            case [limit] if limit.isdigit():
                words = _words(group, "memory.stat")
                used = dict(zip(words[::2], words[1::2], strict=True))
                free.append(max(0, int(limit) - int(used.get("anon") or used.get("total_rss") or 0)))
    return min(free)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and its ancestors, in version 1 or 2. Any of them can set a limit."""
    for line in _words(ROOT, "proc/self/cgroup"):
        match line.split(":", 2):
            case [_, controllers, path] if not controllers or controller in controllers.split(","):
                mount, group = ROOT / "sys/fs/cgroup" / (controller if controllers else ""), Path(path.lstrip("/"))
                yield from (mount / folder for folder in (group, *group.parents))


def _words(folder: Path, name: str) -> list[str]:
    try:
        return (folder / name).read_text().split()
    except OSError:
        return []
