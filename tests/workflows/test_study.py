"""One study, run once as a user would and then looked at from every side."""

import json
import shutil
import sqlite3

import numpy as np
import pytest

from ablation.analysis.scores import load_raw
from ablation.report import fonts
from ablation.scoring.evaluate import evaluate
from ablation.scoring.frames import RawScores
from ablation.workflows.workspace import Request, Workspace

STUDY = """
    title: <b>Gates</b>
    variants:
      baseline: {}
      se: {model: {attention: [se]}}
      mine: {model: {attention: [{kind: "band_gate:BandGate", start: 2.0}]}}
      smooth: {evaluation: {checkpoint: last, decoding: {median: 15}}}
    ensembles:
      both: {variants: [baseline, se]}
      seeds: {variants: [se], seeds: 2}
      top: {variants: [baseline], top: 3}
"""
GATE = """
    import torch

    class BandGate(torch.nn.Module):
        def __init__(self, shape, start=0.0):
            super().__init__()
            self.logit_F = torch.nn.Parameter(torch.full((shape.frequencies,), start))

        def forward(self, x_BCTF):
            return x_BCTF * self.logit_F.sigmoid()
"""


@pytest.fixture(scope="module")
def finished(new_project):
    project = new_project("é and spaces")
    project.write("s.yaml", STUDY)
    project.write("band_gate.py", GATE)
    project.first = project.tiny("run", "s.yaml")
    return project


@pytest.fixture
def copy(finished, project):
    shutil.copytree(finished.folder, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("mlflow.db*"))
    return project


def space_of(project):
    return Workspace(Request(project.folder / "s.yaml", project.corpus, "tiny", project.folder / "outputs"))


def test_variants_that_train_alike_are_trained_once(finished):
    assert list(finished.trainings().values()) == [1] * 6
    runs = json.loads(finished.tiny("status", "s.yaml", "--json").stdout)["runs"]
    assert [(run["variant"], run["seed"]) for run in runs] == [
        (v, s) for s in (0, 1) for v in ("baseline", "se", "mine", "smooth")
    ]
    assert {(run["state"], run["epoch"]) for run in runs} == {("done", 3)}
    assert runs[0]["id"] == runs[3]["id"]
    assert not list(finished.folder.glob("outputs/runs/*/checkpoints/*"))
    assert "no DESED result" in finished.first.stderr


def test_each_reported_score_is_that_of_its_own_network_and_epoch(finished):
    space, networks = space_of(finished), finished.results("s-tiny")["networks"]
    assert len(networks) == 4 * 2 * 2
    for reported in networks:
        own = space.plan.variants[reported["variant"]]
        folder, test = own.runs[reported["seed"]].folder, own.selection.test
        curve = [row[f"{reported['network']}_validation"] for row in folder.history()]
        epoch = 3 if own.name == "smooth" else 3 - np.argmax(curve[::-1])
        raw = load_raw(folder.scores(test.audio_digest, reported["network"], epoch))
        scores = evaluate(raw, test.truth, own.variant.settings.evaluation)
        assert {key: reported[key] for key in scores.overall} == scores.overall
        assert reported["class_collar_f1"] == scores.by_class["collar_f1"]
    student, teacher = (load_raw(folder.scores(test.audio_digest, name, 3)) for name in ("student", "teacher"))
    assert not np.array_equal(student.frame_WTK, teacher.frame_WTK)


def test_ensembles_average_frame_scores_and_sum_costs(finished):
    from ablation.workflows.report import assess

    space = space_of(finished)
    evidence, findings = assess(space)
    rows = {row.name: row for row in evidence.rows}
    assert rows["both"].parameters == rows["baseline"].parameters + rows["se"].parameters
    assert (rows["seeds"].macs, rows["top"].macs) == (2 * rows["se"].macs, 3 * rows["baseline"].macs)
    assert [len(rows[name].runs) for name in ("both", "seeds", "top")] == [2, 1, 2]
    assert {c.variant for c in findings.comparisons} == {"se", "mine", "smooth", "both", "top"}

    own = space.plan.baseline
    files = [own.runs[1].folder.scores(own.selection.test.audio_digest, "teacher", epoch) for epoch in (1, 2, 3)]
    expected = evaluate(
        RawScores.mean(list(map(load_raw, files))), own.selection.test.truth, own.variant.settings.evaluation
    )
    assert rows["top"].runs[1].networks[1].test == pytest.approx(expected.overall)


def test_mlflow_holds_the_reports_scores_and_the_report(finished):
    with sqlite3.connect(finished.folder / "outputs" / "mlflow.db") as store:
        logged = [v for (v,) in store.execute("select value from metrics where key = 'test/teacher/collar_f1'")]
        assert store.execute("select distinct status from runs").fetchall() == [("FINISHED",)]
    teachers = [n["collar_f1"] for n in finished.results("s-tiny")["networks"] if n["network"] == "teacher"]
    assert sorted(logged) == sorted(teachers)
    assert len(list(finished.folder.glob("outputs/mlartifacts/**/report.html"))) >= 1


def test_a_second_run_trains_and_rewrites_nothing(finished):
    report = finished.folder / "reports" / "s-tiny" / "report.pdf"
    written = report.stat().st_mtime_ns
    ascii_only = finished.environment | {"PYTHONIOENCODING": "ascii"}
    assert "0 to train" in finished.tiny("run", "s.yaml", env=ascii_only).stderr
    assert report.stat().st_mtime_ns == written
    assert "Done." in finished.tiny("logs", "s.yaml", "--variant", "se", "--seed", "1").stdout


def test_a_font_that_was_installed_since_reaches_the_report(copy):
    report, home = copy.folder / "reports" / "s-tiny" / "report.pdf", copy.folder / "home"
    (home / ".fonts").mkdir(parents=True)
    copy.tiny("report", "s.yaml", env=copy.environment | {"HOME": str(home)})
    written = report.stat().st_mtime_ns
    shutil.copy(fonts.FOLDER / "cmtt10.ttf", home / ".fonts")
    copy.tiny("report", "s.yaml", env=copy.environment | {"HOME": str(home)})
    assert report.stat().st_mtime_ns != written


def test_renaming_moving_and_correcting_a_test_label_train_nothing(copy):
    before, scores = copy.trainings(), copy.results("s-tiny")["networks"]
    copy.corpus = shutil.copytree(copy.corpus, copy.folder / "moved")
    labels = copy.corpus / "metadata" / "validation" / "validation.tsv"
    labels.write_text(labels.read_text().replace("Knock", "Water", 2))
    copy.write("s.yaml", STUDY.replace("mine:", "renamed:"))
    notes = copy.write("reports/s-tiny/notes.txt", "my own notes")
    assert "Moved the earlier report" in copy.tiny("run", "s.yaml").stderr
    assert copy.trainings() == before
    assert copy.results("s-tiny")["networks"][0]["segment_f1"] != scores[0]["segment_f1"]
    (earlier,) = copy.folder.glob("reports/s-tiny/earlier/*")
    assert copy.results(earlier)["networks"] == scores
    assert notes.exists()


def test_another_test_set_costs_no_training_and_loses_the_clips_that_were_trained_on(copy):
    before, other = copy.trainings(), shutil.copytree(copy.corpus, copy.folder / "other")
    tested = sorted((other / "audio/validation/validation").iterdir())
    shutil.copy(next((other / "audio/train/synthetic21_train/soundscapes").iterdir()), tested[0])
    tested[1].unlink()
    copy.tiny("run", "s.yaml", "--set", "test=other")
    results = copy.results("s-tiny")
    assert (copy.trainings(), results["finished"]) == (before, True)
    assert "10 of 12 listed test clips" in (copy.folder / "reports/s-tiny/table.md").read_text()


def test_editing_a_module_retrains_only_the_variants_that_name_it(copy):
    copy.write("band_gate.py", GATE.replace("sigmoid", "tanh"))
    ran = copy.tiny("run", "s.yaml")
    assert "New runs for mine: the module band_gate was edited" in ran.stderr
    assert list(copy.trainings().values()) == [1] * 8


def test_another_study_shares_the_baseline_and_added_runs_are_a_second_look(copy):
    copy.write("other.yaml", "variants: {plain: {}, squeeze: {model.attention: [{kind: se, reduction: 4}]}}")
    assert "4 already trained, 2 to train" in copy.tiny("run", "other.yaml", "--set", "runs=3").stderr
    assert [comparison["exploratory"] for comparison in copy.results("other-tiny")["comparisons"]] == [True]
    assert not any(comparison["exploratory"] for comparison in copy.results("s-tiny")["comparisons"])


def test_an_unfinished_study_is_interim_and_report_trains_nothing(copy):
    before = copy.trainings()
    copy.tiny("report", "s.yaml", "--set", "runs=3")
    assert {(c["verdict"], c["pairs"]) for c in copy.results("s-tiny")["comparisons"]} == {("interim", 2)}
    assert copy.trainings() == before


def test_changed_code_is_named_and_retraining_deletes_nothing(copy):
    import ablation

    package = shutil.copytree(ablation.__path__[0], copy.folder / "code" / "ablation")
    shutil.copytree(space_of(copy).study.outline.chain[0][0].parents[1], package / "studies", dirs_exist_ok=True)
    copy.environment["PYTHONPATH"] = str(package.parent)
    for name in ("report/write.py", "models/attention/eca.py", "models/attention/squeeze_excite.py"):
        with (package / name).open("a") as file:
            file.write("# edited\n")
    message = copy.tiny("run", "s.yaml", status=2).stderr
    assert "Other code trained 2 of this study's runs: ablation/models/attention/squeeze_excite.py changed" in message
    assert "0 to train" in copy.tiny("run", "s.yaml", "--changed-code", "reuse").stderr
    copy.tiny("report", "s.yaml")
    assert "2 to train" in copy.tiny("run", "s.yaml", "--changed-code", "retrain").stderr
    assert len(list(copy.folder.glob("outputs/superseded/*/result.json"))) == 2

    specs = package / "models" / "specs.py"
    specs.write_text(specs.read_text().replace("reduction: Count = 4", "reduction: Count = 2"))
    assert "the default of model.attention.reduction changed" in copy.tiny("run", "s.yaml", status=2).stderr
    with (package / "data" / "features.py").open("a") as file:
        file.write("# edited\n")
    copy.tiny("run", "s.yaml", "--changed-code", "retrain", "--set", "only=[]", "--set", "runs=1")
    assert len(list(copy.folder.glob("outputs/cache/features/*/"))) == 2


def test_a_report_from_the_wrong_work_folder_does_not_replace_the_finished_one(copy):
    copy.tiny("report", "s.yaml", "--workdir", "empty")
    (earlier,) = copy.folder.glob("reports/s-tiny/earlier/*")
    assert copy.results(earlier)["finished"]


def test_clean_deletes_only_what_it_is_told_to(copy):
    def files():
        return {path for path in (copy.folder / "outputs").rglob("*") if path.is_file()}

    before = files()
    assert "Nothing was deleted" in copy.ablation("clean").stdout
    assert files() == before
    copy.ablation("clean", "--delete", "cache")
    assert {path.relative_to(copy.folder).parts[1] for path in before - files()} == {"cache"}
    assert "0 to train" in copy.tiny("run", "s.yaml").stderr
