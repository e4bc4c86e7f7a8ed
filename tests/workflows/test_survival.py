"""Whatever happens, the same command again finishes a study, with the same numbers."""

import json
import os
import random
import sqlite3
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

KILLS = int(os.environ.get("ABLATION_TEST_KILLS", "6" if os.environ.get("CI") else "20"))
STUDY = """
    training: {{steps_per_epoch: {steps}}}
    resources: {{jobs: 2, threads: 1, retries: 50}}
    variants: {{baseline: , {other}: {{model.attention: [{other}]}}}}
"""
FAULTY = """
    import torch

    class Faulty(torch.nn.Module):
        def __init__(self, shape, fault):
            super().__init__()
            self.fault, self.calls = fault, 0

        def forward(self, x):
            self.calls += 1
            if self.calls > 4 and self.fault == "nan":
                return x * float("nan")
            if self.calls > 4 and not __import__("os").path.exists(__file__ + ".mended"):
                raise ValueError("the fifth call fails")
            return x
"""


def start(project, study, *arguments):
    return project.start("run", study, "--profile", "tiny", "--data", project.corpus, *arguments)


def steps_done(project):
    beats = project.folder.glob("outputs/runs/*/progress.json")
    return sum(json.loads(path.read_bytes())["step"] for path in beats)


def raw_scores(project):
    files = project.folder.glob("outputs/runs/*/scores/*/*.npz")
    return {path.relative_to(project.folder): path.read_bytes() for path in files}


def test_failures_are_reported_and_tried_again_but_a_divergence_is_a_result(project):
    project.write("faulty.py", FAULTY)
    project.write(
        "s.yaml",
        """
        runs: 1
        variants:
          baseline: {}
          raises: {model.attention: [{kind: "faulty:Faulty", fault: error}]}
          diverges: {model.attention: [{kind: "faulty:Faulty", fault: nan}]}
        """,
    )
    assert "ValueError: the fifth call fails" in project.tiny("run", "s.yaml", status=1).stderr
    runs = json.loads(project.tiny("status", "s.yaml", "--json").stdout)["runs"]
    assert [(run["state"], run["diverged"]) for run in runs] == [("done", False), ("failed", False), ("failed", True)]
    assert "faulty.py" in project.tiny("logs", "s.yaml").stdout
    assert "the fifth call fails" in (project.folder / "reports/s-tiny/report.html").read_text()

    project.write("faulty.py.mended", "")
    project.tiny("run", "s.yaml", status=1)
    assert [project.trainings()[run["id"]] for run in runs] == [1, 2, 1]
    assert {network["variant"] for network in project.results("s-tiny")["networks"]} == {"baseline", "raises"}


def test_two_studies_that_start_together_train_their_baseline_once(project):
    for other in ("se", "eca"):
        project.write(f"{other}.yaml", STUDY.format(steps=600, other=other))
    for process in [project.start("run", f"{other}.yaml", "--profile", "tiny") for other in ("se", "eca")]:
        output = process.communicate(timeout=600)
        assert process.returncode == 0, output
    assert list(project.trainings().values()) == [1] * 6
    assert project.results("se-tiny")["networks"][:4] == project.results("eca-tiny")["networks"][:4]


@pytest.mark.slow
def test_sigkill_at_random_moments_changes_no_bit(new_project):
    calm, project, rng = new_project(), new_project(), random.Random(0)
    longer = ("--set", f"training.epochs={5 * KILLS}", "--set", "training.steps_per_epoch=10")
    for own in (calm, project):
        own.write("s.yaml", STUDY.format(steps=118, other="se"))
    calm.tiny("run", "s.yaml", *longer)

    coordinator = start(project, "s.yaml", *longer)
    for number in range(KILLS):
        victims, before = ("workers", "coordinator", "both")[number % 3], steps_done(project)
        # Most kills come while runs train, and the others at any time after the start.
        while_training = victims == "workers" or number % 5 != 2
        while while_training and steps_done(project) == before:
            assert coordinator.poll() is None, coordinator.communicate()
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.3 if while_training else 3))
        assert coordinator.poll() is None, coordinator.communicate()
        family = psutil.Process(coordinator.pid).children(recursive=True)
        beats = [json.loads(path.read_bytes()) for path in project.folder.glob("outputs/runs/*/progress.json")]
        workers = [process for process in family if process.pid in {beat["pid"] for beat in beats}]
        for process in {"workers": workers, "coordinator": [], "both": family}[victims]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if victims != "workers":
            coordinator.kill()
            coordinator.communicate(timeout=60)
            coordinator = start(project, "s.yaml", *longer)
    output = coordinator.communicate(timeout=600)
    assert coordinator.returncode == 0, output

    assert sum(project.trainings().values()) > 4 + KILLS / 2
    assert raw_scores(project) == raw_scores(calm) != {}
    assert project.results("s-tiny")["networks"] == calm.results("s-tiny")["networks"]
    query = """select name, status, step, value from runs left join metrics on runs.run_uuid = metrics.run_uuid
               and key = 'curves/loss' where lifecycle_stage = 'active' order by 1, 2, 3, 4"""
    mirrors = [sqlite3.connect(own.folder / "outputs/mlflow.db").execute(query).fetchall() for own in (calm, project)]
    assert mirrors[0] == mirrors[1]
    assert sum(value is not None for *_, value in mirrors[0]) == 4 * 5 * KILLS


@pytest.mark.slow
def test_a_full_disk_is_named_and_costs_only_the_work_since_the_last_checkpoint(project):
    disk = project.folder / "outputs" / "runs"
    disk.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=5m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        project.write("s.yaml", "runs: 1")
        assert "is full" in project.tiny("run", "s.yaml", "--set", "training.epochs=6", status=1).stderr
        (run,) = json.loads(project.tiny("status", "s.yaml", "--set", "training.epochs=6", "--json").stdout)["runs"]
        assert 0 < run["epoch"] < 6
        subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
        project.tiny("run", "s.yaml", "--set", "training.epochs=6")
        assert f"after epoch {run['epoch']}." in (disk / run["id"] / "log.txt").read_text()
    finally:
        subprocess.run(["umount", disk], check=True)
