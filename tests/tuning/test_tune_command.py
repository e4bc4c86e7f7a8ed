"""`ablation tune` as real processes."""

import json
import random
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import optuna
import pytest

pytestmark = pytest.mark.slow

ABLATION = [sys.executable, "-m", "ablation"]
STUDY = """
runs: 1
training: {epochs: 400, steps_per_epoch: 240}
tune:
  trials: 8
  random_trials: 4
  objective: segment_f1
  pruning: {startup: 2}
  space:
    model.attention: [[], [se]]
    training.learning_rate: {low: 1e-5, high: 1e-2, log: true}
"""


def start(folder, corpus, *options):
    folder.mkdir(exist_ok=True)
    (folder / "mine.yaml").write_text(STUDY)
    command = [*ABLATION, "tune", "mine.yaml", "--data", str(corpus), "--profile", "tiny", "--jobs", "1", *options]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    return output


def trials(folder):
    url = f"sqlite:///{folder}/outputs/tuning/optuna.db"
    (name,) = optuna.get_all_study_names(url)
    found = optuna.load_study(study_name=name, storage=url).trials
    return [(t.state.name, t.params, t.values, t.intermediate_values, t.user_attrs["run"]) for t in found]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, corpus):
    folder = tmp_path_factory.mktemp("undisturbed")
    return folder, finish(start(folder, corpus))


def test_a_search_ends_with_a_report_and_a_study_that_runs(undisturbed):
    folder, output = undisturbed
    found = trials(folder)
    scores = {number: values[0] for number, (state, _, values, *_) in enumerate(found) if state == "COMPLETE"}
    assert (len(found), {state for state, *_ in found}) == (8, {"COMPLETE", "PRUNED"})
    assert len(set(scores.values())) > 1
    best = max(scores, key=scores.get)
    assert json.loads((folder / "reports/mine-tiny-search/results.json").read_text())["search"]["best"] == best
    assert len({path.name for path in folder.glob("outputs/runs/*/scores/*")}) == 1  # those of the validation clips
    with closing(sqlite3.connect(folder / "outputs/mlflow.db")) as mlflow:
        assert ("mine-tiny-search",) in mlflow.execute("select name from experiments").fetchall()
        logged = mlflow.execute("select value from latest_metrics where key = 'objective/segment_f1'").fetchall()
    assert {value for (value,) in logged} == set(scores.values())

    command = shlex.split(output.splitlines()[-1])
    finish(subprocess.Popen([*ABLATION, *command[1:]], cwd=folder, stdout=subprocess.PIPE, text=True))
    networks = json.loads((folder / "reports/mine-best-tiny/results.json").read_text())["networks"]
    assert {(network["variant"], network["seed"]) for network in networks} == {("baseline", 1), (f"trial {best}", 1)}


def test_scrambled_test_labels_a_kill_and_a_rival_change_nothing(undisturbed, corpus, tmp_path):
    scrambled = shutil.copytree(corpus, tmp_path / "scrambled")
    table = scrambled / "metadata/validation/validation.tsv"
    head, *rows = (line.split("\t") for line in table.read_text().splitlines())
    labelled = [row for row in rows if row[-1] and len(row) == 4]
    for row, label in zip(labelled, random.Random(0).sample([row[3] for row in labelled], len(labelled)), strict=True):
        row[3] = label
    table.write_text("".join("\t".join(row) + "\n" for row in [head, *rows]))
    assert table.read_text() != (corpus / table.relative_to(scrambled)).read_text()

    folder = tmp_path / "work"
    with start(folder, scrambled, "--set", "tune.trials=5") as killed:
        while len(list(folder.glob("outputs/runs/*/history.json"))) < 4:
            assert killed.poll() is None, killed.stdout.read()
            time.sleep(0.005)
        killed.kill()
    assert [state for state, *_ in trials(folder)][3:] == ["RUNNING"]
    for process in [start(folder, scrambled), start(folder, scrambled)]:
        finish(process)
    assert trials(folder) == trials(undisturbed[0])
    assert [path.name for path in folder.glob("reports/*/*.yaml")] == ["mine-best.yaml"]
