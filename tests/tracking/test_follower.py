"""Passes against a real SQLite store, made in this process so that they are quick and can be cut short."""

import contextlib
import itertools
import math
import shutil
from dataclasses import replace

import pytest

from ablation.errors import AblationError
from ablation.runs.folder import Failure
from ablation.tracking import follower as following
from ablation.tracking.connection import _create
from ablation.tracking.follower import Follower
from ablation.tracking.location import Location
from ablation.tracking.record import RunRecord, StudyRecord, VariantRecord


def study(*runs, name="base", summary=None, **fields):
    variant = VariantRecord(name, "v", {"model": {"attention": ["se"]}}, runs, summary or {})
    return StudyRecord("study", "k", (variant,), **fields)


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    _create(path, (path.parent / "mlartifacts").as_uri())
    return path


@pytest.fixture
def store(workdir, open_store, empty_store, monkeypatch):
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    workdir.root.mkdir()
    shutil.copy(empty_store, workdir.root)
    monkeypatch.chdir(workdir.root)
    if engine := SqlAlchemyStore._engine_map.get("sqlite:///mlflow.db"):
        engine.dispose()
    # MLflow remembers a store by its URI, which is relative.
    monkeypatch.setattr(SqlAlchemyStore, "_engine_map", {})
    from mlflow.tracking._tracking_service.utils import _tracking_store_registry

    _tracking_store_registry._get_store_with_resolved_uri.cache_clear()
    return open_store(workdir)


@pytest.fixture
def mirror(workdir, store):
    """One pass of a new coordinator."""

    def mirror(record=None, **options):
        if record:
            record.save(workdir)
        return Follower(Location.configured(workdir), "study").make_pass(full=True, **options)

    return mirror


def parent_of(run):
    return run.data.tags["mlflow.parentRunId"]


def test_a_run_is_mirrored_whole(workdir, train, store, mirror):
    folder = train(workdir, "r", [0.5, 0.25])
    folder.weights("student", 1).parent.mkdir()
    folder.weights("student", 1).touch()
    scores = {"f1/Dog (big)": 0.5, "f1/Dog [big]": 0.75, "f1/..": math.inf}
    record = study(RunRecord(3, "r", scores), RunRecord(4, "waiting"), name="se+'%", summary={"mean": 0.6})
    assert mirror(record) == 1
    runs = store.runs()
    parent, run = runs.pop("se+'%"), runs.pop("se+'% seed 3")
    assert not runs
    assert parent_of(run) == parent.info.run_id
    assert (parent.data.metrics, parent.info.status) == ({"mean": 0.6}, "SCHEDULED")
    assert run.data.params == {"model.attention": '["se"]', "seed": "3"}
    points = store.points(run)
    assert points.pop("f1/:2e:.")[0][1] > 1e308
    assert points == {
        "curves/loss": [(1, 0.5), (2, 0.25)],
        "curves/student_validation": [(1, 0.5), (2, 0.75)],
        "f1/Dog :28:big:29:": [(0, 0.5)],
        "f1/Dog :5b:big:5d:": [(0, 0.75)],
    }
    assert {"host": "node1", "version.torch": "2.11", "run_folder": str(folder.path)}.items() <= run.data.tags.items()
    assert (run.info.status, run.info.end_time) == ("FINISHED", 1_800_000_000_000)
    assert store.artifacts(run) == {"run.json", "attempts.json", "history.json", "result.json", "log.txt"}
    assert run.info.artifact_uri.startswith((workdir.root / "mlartifacts").as_uri())


def test_one_run_through_failure_kill_and_resume(workdir, train, store):
    study(RunRecord(0, "r", {"undefined": math.nan})).save(workdir)
    follower, folder, ids = Follower(Location.configured(workdir), "study"), workdir.run("r"), set()

    def look():
        follower.make_pass(full=False)
        run = store.runs()["base seed 0"]
        ids.add(run.info.run_id)
        return run.info.status, run.data.tags.get("failure"), len(store.points(run).get("curves/loss", ()))

    folder.write_failure(Failure("No module named gate"))
    assert look() == ("FAILED", "No module named gate", 0)
    folder.clear_failure()
    with folder.lock():
        train(workdir, "r", [0.9], done=False)
        assert look() == ("RUNNING", None, 1)
        assert store.runs()["base"].info.status == "RUNNING"
    assert look() == ("KILLED", None, 1)
    train(workdir, "r", [0.9, 0.8, 0.7])
    assert look() == ("FINISHED", None, 3)
    assert len(ids) == 1
    assert store.runs()["base"].info.status == "FINISHED"
    assert "failure.json" not in store.artifacts(store.runs()["base seed 0"])


def test_a_diverged_run_fails_with_its_cause(workdir, train, store, mirror):
    train(workdir, "r", [0.9], done=False).write_failure(Failure("Not a number.", diverged=True))
    mirror(study(RunRecord(0, "r")))
    run = store.runs()["base seed 0"]
    assert (run.info.status, run.data.tags["failure"], run.data.tags["diverged"]) == ("FAILED", "Not a number.", "true")


@pytest.mark.parametrize("losses", [[0.9], [0.9, 0.6, 0.7, 0.1]])
def test_a_fall_back_leaves_only_the_new_curve(workdir, train, store, mirror, losses):
    train(workdir, "r", [0.9, 0.8, 0.7], done=False)
    mirror(study(RunRecord(0, "r")))
    train(workdir, "r", losses)
    mirror()
    assert store.points(store.runs()["base seed 0"])["curves/loss"] == list(enumerate(losses, 1))


def test_corrected_scores_replace_the_old_and_keep_the_users_notes(workdir, train, store, mirror):
    train(workdir, "r", [0.5])
    train(workdir, "s", [0.5])
    mirror(study(RunRecord(0, "r", {"f1": 0.9, "f1/typo": 0.1}), RunRecord(1, "s"), summary={"mean": 0.9}))
    store.client.set_tag(store.runs()["base seed 0"].info.run_id, "remark", "odd")
    mirror(study(RunRecord(0, "r", {"f1": 0.2}), RunRecord(1, "s"), summary={"mean": 0.2}))
    runs = store.runs()
    assert store.points(runs["base seed 0"]) == {
        "curves/loss": [(1, 0.5)],
        "curves/student_validation": [(1, 0.5)],
        "f1": [(0, 0.2)],
    }
    assert store.points(runs["base"]) == {"mean": [(0, 0.2)]}
    assert parent_of(runs["base seed 0"]) == parent_of(runs["base seed 1"]) == runs["base"].info.run_id
    assert runs["base seed 0"].data.tags["remark"] == "odd"

    # Restoring an experiment restores every run in it, the replaced ones too.
    store.client.delete_experiment(runs["base"].info.experiment_id)
    mirror()
    assert {name: run.info.run_id for name, run in store.runs().items()} == {
        name: run.info.run_id for name, run in runs.items()
    }


def test_a_rename_and_a_deletion_keep_the_same_runs(workdir, train, store, mirror):
    train(workdir, "r", [0.5])
    mirror(study(RunRecord(0, "r")))
    before = store.runs()
    for run in before.values():
        store.client.delete_run(run.info.run_id)
    mirror()
    assert store.runs().keys() == before.keys()
    mirror(study(RunRecord(0, "r"), name="plain"))
    after = {name.replace("plain", "base"): run.info.run_id for name, run in store.runs().items() if "plain" in name}
    assert after == {name: run.info.run_id for name, run in before.items()}


def test_variants_that_share_runs_or_keys_each_have_a_parent(workdir, train, store, mirror):
    train(workdir, "r", [0.5])
    scored = [("a", "v", 0.25), ("twin", "v", 0.25), ("median", "w", 0.5)]
    variants = [VariantRecord(name, key, {}, (RunRecord(0, "r", {"f1": f1}),)) for name, key, f1 in scored]
    mirror(StudyRecord("study", "k", (*variants, VariantRecord("ensemble", "e", {}, (), {"f1": 0.75}))))
    runs = store.runs()
    for name, _, f1 in scored:
        assert (parent_of(runs[f"{name} seed 0"]), runs[f"{name} seed 0"].data.metrics["f1"]) == (
            runs[name].info.run_id,
            f1,
        )
    assert (runs["ensemble"].data.metrics, runs["ensemble"].info.status) == ({"f1": 0.75}, "FINISHED")


def test_a_retrained_run_supersedes_the_old_one(workdir, train, store, mirror):
    folder = train(workdir, "r", [0.5])
    mirror(study(RunRecord(0, "r", {"f1": 0.9}), summary={"mean": 0.9}))
    moved = shutil.move(folder.path, workdir.superseded / "r-1")
    train(workdir, "r", [0.25])
    mirror()  # as after another study retrained it: this one's record still holds the old scores
    runs = store.runs()
    old, new = runs["base seed 0 (superseded)"], runs["base seed 0"]
    assert (old.data.metrics["f1"], old.data.tags["superseded"], old.data.tags["run_folder"]) == (
        0.9,
        "true",
        str(moved),
    )
    assert new.data.metrics == {"curves/loss": 0.25, "curves/student_validation": 0.75}
    assert runs["base"].data.metrics == {}
    assert parent_of(old) == parent_of(new) == runs["base"].info.run_id


def test_a_run_that_left_the_study_is_not_left_running(workdir, train, store, mirror):
    with train(workdir, "r", [0.5], done=False).lock():
        mirror(study(RunRecord(0, "r")))
        mirror(StudyRecord("study", "k", ()))
    mirror()
    assert {run.info.status for run in store.runs().values()} == {"KILLED"}


def test_the_report_is_linked_and_never_confused_with_a_later_one(workdir, store, mirror, tmp_path):
    report = tmp_path / "report"
    (report / "figures").mkdir(parents=True)
    (report / "figures" / "f1.svg").write_text("<svg/>")
    (report / "report.html").write_text("first")
    mirror(study(report=str(report), description="<b>"))
    first = store.runs()["Report"]
    assert store.artifacts(first, "figures") == {"figures/f1.svg"}
    note = store.client.get_experiment(first.info.experiment_id).tags["mlflow.note.content"]
    assert note.endswith(f"/runs/{first.info.run_id}/artifacts/report.html) &#60;b&#62;")

    store.client.set_experiment_tag(first.info.experiment_id, "mlflow.note.content", "Mine")
    (report / "report.html").write_text("second")
    mirror(replace(study(report=str(report)), key="other settings"), audit=True)
    assert sorted(path.read_text() for path in workdir.root.rglob("report.html")) == ["first", "second"]
    assert store.client.get_experiment(first.info.experiment_id).tags["mlflow.note.content"] == "Mine"


def test_a_damaged_folder_holds_up_no_other(workdir, train, store, mirror):
    (train(workdir, "r", [0.5]).path / "history.json").write_text("[")
    train(workdir, "s", [0.5])
    with pytest.raises(AblationError, match=r"history\.json is damaged"):
        mirror(study(RunRecord(0, "r"), RunRecord(1, "s")))
    assert store.runs().keys() == {"base", "base seed 1"}


def test_a_current_store_is_not_opened_unless_audited(workdir, train, store, mirror, monkeypatch):
    train(workdir, "r", [0.5])
    mirror(study(RunRecord(0, "r")))
    shutil.rmtree(workdir.root / "mlartifacts")
    with monkeypatch.context() as patch:
        patch.setattr(following, "load_mlflow", lambda _: pytest.fail("mlflow was loaded"))
        assert mirror(study(RunRecord(0, "r"))) == 1
    mirror(audit=True)
    assert len(store.artifacts(store.runs()["base seed 0"])) == 5


class Killed(BaseException):
    pass


def test_a_kill_after_any_write_is_made_good(workdir, train, store, mirror, monkeypatch):
    from mlflow import MlflowClient

    from ablation.tracking import writing

    monkeypatch.setattr(writing, "METRICS_PER_BATCH", 3)
    left = math.inf

    def mortal(write):
        def wrapped(*args, **options):
            nonlocal left
            result, left = write(*args, **options), left - 1
            if left == 0:
                raise Killed
            return result

        return wrapped

    for name in ("create_run", "delete_run", "restore_run", "log_batch", "set_tag", "set_terminated", "update_run"):
        monkeypatch.setattr(MlflowClient, name, mortal(getattr(MlflowClient, name)))

    for writes in itertools.count(1):
        score = 1 / writes
        train(workdir, "r", [0.9, score, 0.5])
        left = writes
        with contextlib.suppress(Killed):
            mirror(study(RunRecord(0, "r", {"f1": score}), summary={"mean": score}))
        survived, left = left > 0, math.inf
        losses = [0.9, score, 0.5] if writes % 2 else [0.9, 2.0]  # the folder may move on before the next pass
        train(workdir, "r", losses)
        mirror()
        runs = store.runs()
        assert {name: run.info.status for name, run in runs.items()} == {"base": "FINISHED", "base seed 0": "FINISHED"}
        points = store.points(runs["base seed 0"])
        assert (points["curves/loss"], points["f1"]) == (list(enumerate(losses, 1)), [(0, score)])
        assert store.points(runs["base"]) == {"mean": [(0, score)]}
        assert parent_of(runs["base seed 0"]) == runs["base"].info.run_id
        if survived:
            break
    assert writes > 12
