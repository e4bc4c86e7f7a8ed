"""A user's module that changes no number, and does what its script says at the third step of each start."""

import errno
import json
import os
import signal
import sys
import time
from pathlib import Path

import torch


class Saboteur(torch.nn.Module):
    def __init__(self, shape, script):
        super().__init__()
        self.script, self.steps, self.act = Path(script), 0, None

    def forward(self, x):
        if self.training and torch.is_grad_enabled() and "ablation.training.worker" in sys.modules:
            self.steps += 1
            if self.steps == 3:
                self.act = self.next_act()
            return self.perform(x)
        return x

    def next_act(self):
        """A script has one act for each start of the run, and repeats its last."""
        starts = self.script.with_suffix(".starts")
        acts, count = self.script.read_text().split(), len(starts.read_text().splitlines()) if starts.exists() else 0
        seen = {"pid": os.getpid(), "server": os.getppid(), "environment": dict(os.environ), "file": __file__}
        seen |= {
            "package": sys.modules["ablation"].__file__,
            "modules": [name for name in sys.modules if "." not in name],
        }
        with starts.open("a") as file:
            file.write(json.dumps(seen) + "\n")
        return acts[min(count, len(acts) - 1)]

    def perform(self, x):
        match self.act:
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(600)
            case "linger" if not self.script.with_suffix(".go").exists():
                time.sleep(0.3)
            case "memory":
                raise MemoryError
            case "disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            case "error":
                raise ValueError("the saboteur's own error")
            case "nan":
                return x * float("nan")
        return x
