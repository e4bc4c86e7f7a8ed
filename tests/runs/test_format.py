"""What users have stored must open in every later release. These values never change."""

import json
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel

from ablation.analysis.scores import load_raw
from ablation.runs.identity import Identity, departures
from ablation.study.study import Outline, resolve_study
from ablation.training.settings import RunSettings

STORED = Path(__file__).with_name("format_1")
FINISHED, STOPPED = "dfbcb37f4ea15cdc", "667a162e3609c284"


def write_corpus(root):
    """Square waves in integer arithmetic, so that no library's version can change a sample."""
    time = np.arange(16_000)
    for offset, part in enumerate(("strong", "validation", "test")):
        (root / part).mkdir(parents=True)
        rows = ["filename\tonset\toffset\tevent_label"]
        for clip in range(6):
            start, (label, period) = 1000 * clip + 100 * offset, [("low", 40), ("high", 3)][clip % 2]
            samples = (time * time * 31 % 401 - 200) + 8000 * (time // period % 2) * ((time - start) // 8000 == 0)
            with wave.open(str(root / part / f"{clip}.wav"), "wb") as file:
                file.setparams((1, 2, 16_000, 0, "NONE", ""))
                file.writeframes(samples.astype("<i2").tobytes())
            rows.append(f"{clip}.wav\t{start / 16_000}\t{(start + 8000) / 16_000}\t{label}")
        (root / f"{part}.tsv").write_text("\n".join(rows))
    parts = {part: {"audio": part, "labels": f"{part}.tsv"} for part in ("strong", "validation", "test")}
    (root / "corpus.yaml").write_text(json.dumps(parts))


@pytest.mark.parametrize(
    ("study", "variant", "expected"),
    [
        ("nam2023_table1", "baseline", "d2fca2cf7741a367"),
        ("nam2023_table1", "fdy", "53cf910d7663d823"),
        ("nam2023_table1", "se+tfwse", "f58249fcc06af098"),
        ("kim2022_norms", "group", "9dedc5b1ca26c96d"),
        ("kim2022_ensembles", "frequency mask", "98dc159fe615dcb2"),
    ],
)
def test_identities_are_pinned(study, variant, expected):
    own = resolve_study(Outline.read(study), "paper").variant(variant).settings
    settings = RunSettings(features=own.features, model=own.model, training=own.training)
    assert Identity(departures(settings), {}, "clips", 0).id == expected


def test_defaults_are_pinned_since_identities_leave_them_out():
    def within(today, then):
        return all(within(today[key], then[key]) for key in then) if isinstance(then, dict) else today == then

    assert within(RunSettings().model_dump(mode="json"), json.loads((STORED / "defaults.json").read_bytes()))


def test_a_setting_added_later_renames_no_run():
    class Then(BaseModel):
        width: int = 4

    class Later(Then):
        depth: int = 2

    assert departures(Later(width=8)) == departures(Then(width=8)) != departures(Later(width=8, depth=3))


def test_a_misspelt_class_is_refused_on_a_real_corpus(project):
    write_corpus(project.folder / "corpus")
    setting = "evaluation.decoding.class_medians.hihg=3"
    ran = project.ablation("status", STORED / "study.yaml", "--data", "corpus", "--set", setting, status=2)
    assert 'no class "hihg". Did you mean "high"?' in ran.stderr


def test_stored_runs_are_found_reported_resumed_and_predict_as_they_did(project):
    write_corpus(project.folder / "corpus")
    runs = shutil.copytree(STORED / "runs", project.folder / "outputs" / "runs")
    study = STORED / "study.yaml", "--data", "corpus"
    listed = json.loads(project.ablation("status", *study, "--json").stdout)["runs"]
    assert [(run["id"], run["state"], run["epoch"]) for run in listed] == [
        (FINISHED, "done", 2),
        (STOPPED, "pending", 1),
    ]

    project.ablation("report", *study)
    assert [
        network["segment_f1"] + network["psds1"] for network in project.results("study")["networks"]
    ] == pytest.approx([1.5, 1.0])

    shutil.rmtree(runs / FINISHED / "scores")
    project.ablation("run", *study, "--changed-code", "reuse")
    assert "Resuming at step 70" in (runs / STOPPED / "log.txt").read_text()
    stored = list(STORED.glob(f"runs/{FINISHED}/scores/*/*.npz"))
    assert stored
    for path in stored:
        anew = load_raw(runs / path.relative_to(STORED / "runs"))
        np.testing.assert_allclose(anew.frame_WTK, load_raw(path).frame_WTK, atol=1e-4)
