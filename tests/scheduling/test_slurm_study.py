"""A whole study on a real Slurm, by the commands that a user types."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ablation.runs.workdir import Workdir
from tests.scheduling.bench import scores, wait_for
from tests.scheduling.cluster import slurm

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cluster")]

STUDY = """\
title: On a cluster
extends: nam2023
baseline: baseline
resources: {threads: 1, slurm: {gpus: 0, time: 30}}
variants:
  baseline: {}
  mine: {model: {attention: [{kind: "brake:Brake", blocks: [1]}]}}
"""

BRAKE = """\
import os
import time
from pathlib import Path

import torch


class Brake(torch.nn.Module):
    '''Under Slurm, trains slowly until a file named `go` appears.'''

    def __init__(self, shape):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(shape.frequencies))

    def forward(self, x):
        if "SLURM_ARRAY_JOB_ID" in os.environ and self.training and not Path("go").exists():
            job = "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format(**os.environ)
            Path(f"{job}.{os.environ.get('SLURM_RESTART_COUNT', 0)}.braking").touch()
            time.sleep(1.5)
        return x * self.gain
"""


def test_a_study_gets_the_local_scores_through_every_interruption(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    Path("study.yaml").write_text(STUDY)
    Path("brake.py").write_text(BRAKE)

    def command(name, *options, workdir="cluster"):
        study = ["study.yaml", "--profile", "tiny", "--set", "training.steps_per_epoch=10", "--workdir", workdir]
        return [Path(sys.executable).with_name("ablation"), name, *study, *options]

    def call(*arguments, **options):
        return subprocess.run(command(*arguments, **options), stdout=subprocess.PIPE, text=True, check=True).stdout

    def coordinator():
        with Path("coordinator.log").open("a") as log:
            return subprocess.Popen(command("run", "--engine", "slurm", "--out", "on-slurm"), stdout=log, stderr=log)

    def braking(process, count, restarts=0):
        """The jobs that have reached the brake, once there are that many."""

        def jobs():
            assert process.poll() is None, Path("coordinator.log").read_text()
            return sorted(path.name.split(".")[0] for path in tmp_path.glob(f"*.{restarts}.braking"))

        wait_for(lambda: len(jobs()) >= count)
        return jobs()

    def states():
        return sorted(run["state"] for run in json.loads(call("status", "--json"))["runs"])

    first = coordinator()
    try:
        requeued, cancelled = braking(first, 2)
    finally:
        first.kill()
        first.wait()
    assert states() == ["done", "done", "running", "running"]
    slurm("scancel", "--batch", "--signal=USR2", requeued)

    second = coordinator()
    try:
        wait_for(lambda: "Attached" in Path("coordinator.log").read_text())
        slurm("scancel", cancelled)
        braking(second, 3)
        assert braking(second, 1, restarts=1) == [requeued]
        assert "Cancelled jobs: 2." in call("cancel")
        assert second.wait(60) == 1
    finally:
        second.kill()
    wait_for(lambda: not slurm("squeue", "--noheader"), 0.2)
    assert states() == ["done", "done", "pending", "pending"]

    Path("go").touch()
    call("run", "--engine", "slurm", "--out", "on-slurm")
    call("run", "--out", "on-local", workdir="local")
    ours, theirs = (json.loads(Path(out, "results.json").read_text())["networks"] for out in ("on-slurm", "on-local"))
    assert len(ours) == 8
    assert ours == theirs
    runs = [Workdir(Path("cluster")).run(path.name) for path in Path("cluster/runs").glob("[!.]*")]
    assert sorted(len(run.attempts()) for run in runs) == [1, 1, 3, 3]
    for run in runs:
        assert scores(run) == scores(Workdir(Path("local")).run(run.id))
