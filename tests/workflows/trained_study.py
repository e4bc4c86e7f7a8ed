"""One small trained study, which the tests of prediction, export and the API share."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ablation.workflows.choice import Wish
from ablation.workflows.predict import find_detector, predictions
from ablation.workflows.workspace import Request

# The windows of "mine" last 1 s, so the 2 s test clips are long recordings to it.
STUDY = """
extends: nam2023
runs: 2
primary: psds2
baseline: plain
training: {steps_per_epoch: 1500, augmentation: {mixup: false, time_mask: false}}
evaluation: {decoding: {class_thresholds: {Water: 0.45}}}
variants:
  plain: {}
  mine: {features: {clip_seconds: 5}, model: {attention: [{kind: "channel_gate:Gate", blocks: [6]}]}}
ensembles:
  both seeds: {variants: [plain], seeds: 2, top: 2}
"""
MODULE = """
import torch

class Gate(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.logit_C = torch.nn.Parameter(2 + torch.randn(shape.channels, 1, 1) / 10)

    def forward(self, x_BCTF):
        return x_BCTF * self.logit_C.sigmoid()
"""


def command(folder, *words):
    words = [sys.executable, "-m", "ablation", *map(str, words)]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


@dataclass(frozen=True)
class Trained:
    folder: Path

    @property
    def study(self):
        return self.folder / "study.yaml"

    @property
    def options(self):
        return {"profile": "tiny", "workdir": self.folder / "outputs"}

    @property
    def flags(self):
        return ["--profile", "tiny", "--workdir", self.folder / "outputs"]

    @property
    def request(self):
        return Request(self.study, **self.options)

    @property
    def corpus(self):
        return next((self.folder / "outputs/demo").glob("synthetic-tiny-*"))

    @property
    def audio(self):
        return self.corpus / "audio/validation/validation"

    @property
    def reference(self):
        return [self.corpus / "metadata/validation" / name for name in ("validation.tsv", "validation_durations.tsv")]

    @property
    def results(self):
        return json.loads((self.folder / "report/results.json").read_text())

    def reported(self, variant, seed, network):
        rows = self.results["networks"] + self.results["ensembles"]
        return next(row for row in rows if (row["variant"], row["seed"], row["network"]) == (variant, seed, network))

    def detector(self, *wish):
        return find_detector(self.request, Wish(*wish))

    def predicted(self, detector, recordings, **options):
        return list(predictions(detector, recordings, _raise, self.request.observer, **options))


def _raise(error):
    raise error


@cache
def trained_in(base):
    folder = base / "trained-study"
    folder.mkdir()
    (folder / "study.yaml").write_text(STUDY)
    (folder / "channel_gate.py").write_text(MODULE)
    done = command(folder, "run", "study.yaml", "--profile", "tiny", "--out", "report")
    assert done.returncode == 0, done.stderr
    return Trained(folder)
