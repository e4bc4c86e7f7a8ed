"""Tells a worker that hangs from one that is slow."""

import time

from ablation.runs.folder import RunFolder

STARTUP_FACTOR = 3  # loading the data, and compiling in the first step
LONGEST_GAP_SECONDS = 5.0  # after a longer one between two looks, we were probably frozen along with the worker


class Watchdog:
    """Only changes of the heartbeat count, by our own clock, so the wall clock may jump and the laptop may sleep."""

    def __init__(self, folder: RunFolder, hang_seconds: float) -> None:
        self.folder, self.hang_seconds = folder, hang_seconds
        self._heard = folder.progress()  # of an earlier worker
        self._looked_at = time.monotonic()
        self._silent_seconds = 0.0
        self._beats = 0

    @property
    def patience_seconds(self) -> float:
        return self.hang_seconds * (STARTUP_FACTOR if self._beats < 2 else 1)

    def has_hung(self) -> bool:
        before, self._looked_at = self._looked_at, time.monotonic()
        self._silent_seconds += min(self._looked_at - before, LONGEST_GAP_SECONDS)
        if (progress := self.folder.progress()) != self._heard:
            self._heard, self._silent_seconds = progress, 0.0
            self._beats += 1
        return self._silent_seconds > self.patience_seconds
