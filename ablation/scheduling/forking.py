"""The fork server itself. It forks a worker for each job, and ends them all when the coordinator goes.

python -m ablation.scheduling.forking DESCRIPTOR GRACE_SECONDS
"""

import ctypes
import faulthandler
import gc
import importlib
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import NoReturn

from ablation.runs.job import GPU_EXPECTED, Job, Outcome
from ablation.scheduling.forkserver import HARMLESS_GPU_CHECK, Exit, Start, Stop

PR_SET_PDEATHSIG = 1  # from linux/prctl.h

Work = Callable[[Job, int, int], Outcome]


class Server:
    def __init__(self, connection: Connection, work: Work, grace_seconds: float) -> None:
        self.connection, self.work, self.grace_seconds = connection, work, grace_seconds
        self.pids: dict[int, int] = {}
        self.deadlines: dict[int, float] = {}
        self.alarm, self.bell = socket.socketpair()
        self.bell.setblocking(False)

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self.bell.fileno())
        with suppress(EOFError, OSError):
            self.connection.send([])
            while True:
                if exits := self._reap(self.connection):
                    self.connection.send(exits)
                if self.connection.poll():
                    if (message := self.connection.recv()) is None:
                        break
                    self._start(message) if isinstance(message, Start) else self._stop(message)
        for ticket in self.pids:
            self._stop(Stop(ticket, signal.SIGTERM, self.grace_seconds))
        while self.pids:
            self._reap()

    def _reap(self, *others: Connection) -> list[Exit]:
        """Wait until a worker ends, a deadline passes or one of `others` has a message."""
        seconds = max(0, min(self.deadlines.values()) - time.monotonic()) if self.deadlines else None
        if self.alarm in wait([self.alarm, *others], seconds):
            self.alarm.recv(4096)
        exits = []
        for ticket, pid in list(self.pids.items()):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                del self.pids[ticket]
                self.deadlines.pop(ticket, None)
                exits.append(Exit(ticket, os.waitstatus_to_exitcode(status)))
            elif ticket in self.deadlines and time.monotonic() >= self.deadlines[ticket]:
                del self.deadlines[ticket]
                os.kill(pid, signal.SIGKILL)
        return exits

    def _stop(self, stop: Stop) -> None:
        if stop.ticket in self.pids:
            os.kill(self.pids[stop.ticket], stop.signal)
            self.deadlines.setdefault(stop.ticket, time.monotonic() + stop.grace_seconds)

    def _start(self, start: Start) -> None:
        server = os.getpid()
        if pid := os.fork():
            self.pids[start.ticket] = pid
        else:
            self._become_worker(start, server)

    def _become_worker(self, start: Start, server: int) -> NoReturn:
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
            for channel in (self.connection, self.alarm, self.bell):
                channel.close()
            if sys.platform == "linux":  # for when coordinator and server are killed together
                ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            faulthandler.enable(2)  # the log then shows where a worker crashed or hung
            faulthandler.register(signal.SIGUSR1, 2, chain=True)
            del os.environ[HARMLESS_GPU_CHECK]
            if start.gpu:
                os.environ.update({"CUDA_VISIBLE_DEVICES": start.gpu, GPU_EXPECTED: "1"})
            if os.getppid() == server:
                status = self.work(start.job, start.threads, start.neighbours)
        except BaseException:
            traceback.print_exc()
        finally:
            with suppress(OSError):
                sys.stderr.flush()
            os._exit(status)


def preload() -> Work:
    """Do once what every worker would do. Nothing here may start a thread or CUDA."""
    gc.disable()
    from ablation.runs import provenance
    from ablation.training.worker import work

    # An optimiser and a network import these at first use. Setting up numba alone is most of a tiny run's time.
    for module in ("torch._dynamo", "ablation.models.fast.paths", "ablation.models.cuda"):
        importlib.import_module(module)
    provenance.commit()
    provenance.versions()
    gc.freeze()  # a collection in a worker would copy every page that holds an object
    gc.enable()
    return work


if __name__ == "__main__":
    Server(Connection(int(sys.argv[1])), preload(), float(sys.argv[2])).serve()
    os.killpg(os.getpid(), signal.SIGKILL)  # the group that we lead holds whatever the workers started
