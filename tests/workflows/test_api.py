import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ablation
from tests.workflows.trained_study import trained_in

STATE = """
import os, random, signal, sys
import numpy, torch

def state():
    return {
        "threads": torch.get_num_threads(),
        "python": random.getstate(),
        "numpy": repr(numpy.random.get_state()[1].tolist()),
        "torch": torch.get_rng_state().tolist(),
        "gradients": torch.is_grad_enabled(),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "folder": os.getcwd(),
    }

torch.set_num_threads(2)
before = state()
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trained_in(tmp_path_factory.getbasetemp())


def python(code, folder):
    (folder / "script.py").write_text(code)
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_loads_no_heavy_library(tmp_path):
    code = "import sys, ablation\nprint({'numpy', 'pandas', 'pydantic', 'torch'} & set(sys.modules), ablation.MapShape)"
    assert python(code, tmp_path).startswith("set() <class")
    assert set(ablation.__all__) <= set(dir(ablation))
    assert not hasattr(ablation, "nothing")


def test_the_documented_examples_run_and_leave_the_process_as_it_was(tmp_path):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    examples = examples.replace("torch.rand(", "torch.ones(")  # the example's own draw
    printed = python(
        f"{STATE}{examples}\nprint('changed:', [k for k, v in state().items() if v != before[k]])", tmp_path
    )
    assert "torch.Size([1, 156, 10]) torch.Size([1, 10])" in printed
    assert 'of "se", seed 0' in printed
    assert "changed: []" in printed
    assert (tmp_path / "reports/joint_se-tiny/report.pdf").exists()


def test_results_are_those_of_the_report(trained):
    table = ablation.results(trained.study, **trained.options)
    assert (len(table), table["ensemble"].sum(), table["demo"].all()) == (10, 2, True)
    for row, validation in zip(table.to_dict("records"), trained.results["validation"], strict=True):
        reported = trained.reported(row["variant"], row["seed"], row["network"])
        assert (row["psds2"], row["collar_f1"]) == (reported["psds2"], reported["collar_f1"])
        assert row["collar_f1/Water"] == reported["class_collar_f1"]["Water"]
        assert row["validation_psds2"] == validation["psds2"]


def test_runs_without_a_row_do_not_vanish(trained):
    with pytest.warns(UserWarning, match=r"without a row: 2 \(pending\)"):
        table = ablation.results(trained.study, set=["runs=3"], **trained.options)
    assert table.attrs["absent"] == [("plain", 2, "pending"), ("mine", 2, "pending")]
    with pytest.warns(UserWarning, match="pending"):
        assert ablation.results(trained.study, set=["first_seed=5"], **trained.options)["psds1"].empty


def test_build_model_gives_the_variant_with_its_seeds_weights(trained):
    state = torch.get_rng_state()
    first, again, other = (ablation.build_model(trained.study, "mine", seed=k, **trained.options) for k in (0, 0, 1))
    assert torch.equal(state, torch.get_rng_state())
    reported = next(own for own in trained.results["variants"] if own["name"] == "mine")
    assert sum(parameter.numel() for parameter in first.parameters()) == reported["parameters"]
    assert torch.equal(first.crnn.frame_head.weight, again.crnn.frame_head.weight)
    assert not torch.equal(first.crnn.frame_head.weight, other.crnn.frame_head.weight)


def test_predict_and_score_reproduce_the_report(trained, tmp_path):
    audio, wish = [trained.audio, tmp_path / "absent.wav"], {"seed": 1, "network": "student"}
    with pytest.raises(ablation.InputError, match=r"absent\.wav"):
        ablation.predict(trained.study, audio, **trained.options)
    with pytest.warns(UserWarning, match=r"absent\.wav"):
        events = ablation.predict(trained.study, audio, skip_unreadable=True, **wish, **trained.options)
    assert events.attrs["demo"]
    found, reported = ablation.score(*trained.reference, events), trained.reported("plain", 1, "student")
    assert found["segment_f1"] == reported["segment_f1"] > 0
    assert found["class_collar_f1"] == reported["class_collar_f1"]
