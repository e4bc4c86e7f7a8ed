"""Tells the coordinator that a worker is alive and how far it is, and hears the request to stop."""

import os
import socket
import time
from pathlib import Path

from ablation.runs.folder import Progress, RunFolder

INTERVAL_SECONDS = 1.0
SCHEDULER = Path("/proc/thread-self/schedstat")


def _seconds_queued() -> float:
    return int(SCHEDULER.read_text().split()[1]) / 1e9 if SCHEDULER.exists() else 0.0


class StopRequested(Exception):
    pass


class Heartbeat:
    """Beats come from the working thread itself, so that a worker that hangs falls silent."""

    def __init__(self, folder: RunFolder, steps: int) -> None:
        self.folder, self.steps = folder, steps
        self.stop_requested = False
        self.start(0, 0, 0.0)

    def start(self, step: int, epoch: int, seconds: float) -> None:
        self.step, self.epoch = step, epoch
        self._origin = time.monotonic() - seconds
        self._due = 0.0
        self._started, self._queued = time.monotonic(), _seconds_queued()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def waited(self) -> float:
        """The share of the time since `start` in which this thread was ready and had no core."""
        return (_seconds_queued() - self._queued) / (time.monotonic() - self._started)

    def request_stop(self, *_: object) -> None:
        self.stop_requested = True

    def beat(self) -> None:
        """Call wherever the work can be left and taken up again."""
        if self.stop_requested:
            raise StopRequested
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + INTERVAL_SECONDS
            host, pid = socket.gethostname(), os.getpid()
            self.folder.write_progress(
                Progress(self.step, self.steps, self.epoch, self.seconds, time.time(), host, pid)
            )
