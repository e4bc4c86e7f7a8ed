"""Keeps MLflow an exact mirror of the run folders, without ever holding up or stopping the training."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from types import TracebackType

from ablation.errors import AblationError
from ablation.runs.workdir import Workdir
from ablation.tracking.entries import file_versions
from ablation.tracking.follower import pulse_file
from ablation.tracking.location import Location
from ablation.tracking.record import StudyRecord

STALL_SECONDS = 40.0
"""How long the last pass may go without mirroring anything."""
INTERRUPTED_SECONDS = 5.0
"""How long the last pass may take after Ctrl-C."""


class Mirror:
    """Saves the record, follows the study's runs in the background, and makes a last full pass on leaving."""

    def __init__(self, workdir: Workdir, record: StudyRecord) -> None:
        self.workdir, self.record = workdir, record
        self.problem: str | None = None
        """After leaving: why the mirror is behind, if it is."""
        self._follower: subprocess.Popen[bytes] | None = None
        self._saved = False

    def __enter__(self) -> "Mirror":
        self.update(self.record)
        return self

    def update(self, record: StudyRecord) -> None:
        """Replace the record, which must be of the same experiment."""
        self.record, self._saved = record, False
        with suppress(OSError, AblationError):  # tried again on leaving, and reported then
            self._prepare()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        interrupted = kind is not None and not issubclass(kind, Exception)
        try:
            _finish(self._prepare(), self.workdir, INTERRUPTED_SECONDS if interrupted else None)
        except (OSError, AblationError) as cause:
            self.problem = (
                f"MLflow at {Location.configured(self.workdir)} is behind: {str(cause).rstrip('.')}. "
                "The run folders are not affected, and `ablation sync` brings it up to date."
            )
        finally:
            if self._follower:
                _end(self._follower)
            self._follower = None

    def _prepare(self) -> subprocess.Popen[bytes]:
        if not self._saved:
            self.record.save(self.workdir)
            self._saved = True
        if self._follower and self._follower.poll() is None:
            return self._follower
        if self._follower:
            _end(self._follower)
        self._follower = _start(self.workdir, "follow", self.record.experiment)
        return self._follower


def sync(workdir: Workdir, *, audit: bool = True) -> int:
    """Mirror every saved record now, and count the runs. An audit checks even what is noted as mirrored."""
    follower = _start(workdir, "audit" if audit else "catch-up")
    try:
        return _finish(follower, workdir, None)
    except AblationError as cause:
        raise AblationError(f"Could not bring MLflow at {Location.configured(workdir)} up to date: {cause}") from None
    finally:
        _end(follower)


def _start(workdir: Workdir, *arguments: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "ablation.tracking.follower", str(workdir.root.absolute()), *arguments]
    return subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def _finish(follower: subprocess.Popen[bytes], workdir: Workdir, limit: float | None) -> int:
    assert follower.stdin is not None
    assert follower.stdout is not None
    with suppress(BrokenPipeError):
        follower.stdin.write(b"\n")
    deadline, pulse = time.monotonic() + (limit or STALL_SECONDS), None
    while follower.poll() is None:
        if limit is None and pulse != (pulse := file_versions([pulse_file(workdir)])):
            deadline = time.monotonic() + STALL_SECONDS
        if time.monotonic() > deadline:
            raise AblationError("The last pass was cut short." if limit else "The store stopped answering.")
        time.sleep(0.02)
    if follower.returncode:
        raise AblationError(f"The process that writes to it ended with status {follower.returncode}.")
    outcome = json.loads(follower.stdout.read())
    if outcome["problem"]:
        raise AblationError(outcome["problem"])
    return int(outcome["runs"])


def _end(follower: subprocess.Popen[bytes]) -> None:
    with follower:  # closes the pipes and waits
        follower.kill()
