"""What each built-in attention and norm, and a user's module, adds to the baseline's step.

The networks take turns step by step in one process, so that a drifting machine slows all alike.
"""

import statistics
import tempfile
import time
from pathlib import Path

from ablation.runs.folder import RunFolder
from ablation.runs.sources import install_sources
from ablation.scheduling import machine
from ablation.training.bench import random_dataset
from ablation.training.devices import Device, tune_process
from ablation.training.graphs import WARM_UP_STEPS
from ablation.training.loop import Trainer
from ablation.training.settings import RunSettings
from benchmarks.training import BATCH

BAND_GATE = """
import torch

class BandGate(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.logit_F = torch.nn.Parameter(torch.zeros(shape.frequencies))

    def forward(self, x_BCTF):
        return x_BCTF * self.logit_F.sigmoid()
"""
MODELS = {
    "baseline": {},
    **{kind: {"attention": [kind]} for kind in ("se", "tse", "fwse", "tfwse", "c2d", "pa", "eca")},
    **{f"se after {place}": {"attention": [{"kind": "se", "position": place}]} for place in ("convolution", "norm")},
    **{kind: {"norm": kind} for kind in ("group", "instance", "ssn")},
    "a user's BandGate": {"attention": ["band_gate:BandGate"]},
}


def main(rounds: int = 9) -> None:
    tune_process(machine.cores())
    install_sources({"band_gate": {"path": "band_gate.py", "text": BAND_GATE}})
    device = Device.choose("auto")
    training = {"steps_per_epoch": 118, "batch": dict(zip(("strong", "weak", "unlabelled"), BATCH, strict=True))}
    dataset = random_dataset(RunSettings(), 10, sum(BATCH), 1)
    warm_up = WARM_UP_STEPS + 2 if device.is_cuda else 3  # a CPU's heap grows for some steps, at a page fault a page
    seconds: dict[str, list[float]] = {name: [] for name in MODELS}
    with tempfile.TemporaryDirectory() as scratch:
        trainers = {
            name: Trainer(RunFolder(Path(scratch)), RunSettings(model=model, training=training), dataset, 0, device)
            for name, model in MODELS.items()
        }
        for _ in range(warm_up + rounds):
            for name, trainer in trainers.items():
                start = time.perf_counter()
                trainer.step()
                device.wait()
                seconds[name].append(time.perf_counter() - start)
    steps = {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}
    print("The step with each module")
    for name, step in steps.items():
        print(f"  {name:22}{step:8.3f} s{step / steps['baseline'] - 1:+8.0%}")


if __name__ == "__main__":
    main()
