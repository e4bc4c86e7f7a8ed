"""The coordinator's end of the process from which workers are forked.

Importing torch takes longer than a small run, so one server does it for all. multiprocessing's own fork server
would import the caller's `__main__` in each worker, is shared by the whole process, and lets workers outlive it.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe

from ablation.environment import DEFAULTS
from ablation.runs.job import Job

TRACKING_VARIABLES = ("MLFLOW_", "DATABRICKS_")  # these may hold credentials, and workers track nothing

# A pool of threads does not survive a fork. Each worker sets torch's count for itself afterwards.
THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")
HARMLESS_GPU_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"  # an import that looks for a GPU must not start CUDA


@dataclass(frozen=True)
class Start:
    ticket: int
    job: Job
    threads: int
    neighbours: int
    gpu: str | None


@dataclass(frozen=True)
class Stop:
    """Send a signal, and SIGKILL if the worker is still there after `grace_seconds`."""

    ticket: int
    signal: int
    grace_seconds: float


@dataclass(frozen=True)
class Exit:
    ticket: int
    status: int
    """As in `subprocess`: minus the signal that killed the worker."""


def tracking_variables() -> list[str]:
    return [name for name in os.environ if name.startswith(TRACKING_VARIABLES)]


@contextmanager
def _blocked(number: signal.Signals) -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class ForkServer:
    def __init__(self, grace_seconds: float) -> None:
        self.grace_seconds = grace_seconds
        self.ready = False
        self.gone = False
        self._connection, far_end = Pipe()
        private = tracking_variables()
        environment = DEFAULTS | {name: value for name, value in os.environ.items() if name not in private}
        environment |= {f"{library}_NUM_THREADS": "1" for library in THREAD_VARIABLES}
        environment["PYTHONPATH"] = os.pathsep.join(entry or os.curdir for entry in map(str, sys.path))
        environment[HARMLESS_GPU_CHECK] = "1"
        # Slurm and a shutdown send SIGTERM to every process, and workers need their server for their checkpoints.
        # It inherits the signal blocked: with SIG_IGN, a worker would miss a stop that comes right after its fork.
        with far_end, _blocked(signal.SIGTERM):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ablation.scheduling.forking", str(far_end.fileno()), str(grace_seconds)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                env=environment,
                start_new_session=True,  # Ctrl-C is for the coordinator, which then stops the workers in good order
            )

    def send(self, message: Start | Stop | None) -> None:
        with suppress(ConnectionError):  # `receive` finds out
            self._connection.send(message)

    def receive(self, seconds: float) -> Iterable[Exit]:
        exits: list[Exit] = []
        try:
            while self._connection.poll(seconds):
                exits += self._connection.recv()
                seconds, self.ready = 0, True
        except (EOFError, ConnectionError):
            self.gone = True
        return exits

    def close(self) -> int:
        """Let the workers write checkpoints, then end them and all that they started. Returns the server's status."""
        try:
            self.send(None)  # a fork of the coordinator may hold the connection open
            self._connection.close()
            if self.ready or self.gone:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(self.grace_seconds + 2)
        finally:  # a second Ctrl-C comes straight here
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()
