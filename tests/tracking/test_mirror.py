"""The mirror as a coordinator uses it: real processes, real stores and a real server."""

import contextlib
import os
import random
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ablation.errors import AblationError, InputError
from ablation.runs.folder import Failure
from ablation.runs.workdir import Workdir
from ablation.tracking import mirror as mirroring
from ablation.tracking.mirror import Mirror, sync
from ablation.tracking.record import RunRecord, StudyRecord, VariantRecord
from ablation.tracking.ui import serve


def study(experiment="study", metrics=None, seeds=1, report=None):
    runs = tuple(RunRecord(seed, f"r{seed}", metrics or {}) for seed in range(seeds))
    return StudyRecord(experiment, "k", (VariantRecord("base", "v", {"width": 1}, runs),), report)


def eventually(condition):
    for _ in range(1200):
        with contextlib.suppress(OSError, KeyError):
            if found := condition():
                return found
        time.sleep(0.1)
    pytest.fail("it never came about")


def fetch(port, path, **headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return response.read().decode()


def test_coordinators_that_start_together_share_a_new_store(workdir, train, open_store, tmp_path):
    train(workdir, "r0", [0.5, 0.25])

    def coordinate(experiment):
        with Mirror(workdir, study(experiment)) as mirror:
            mirror.update(study(experiment, {"f1": 0.5}))
        return mirror.problem

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(coordinate, ["study", "study", "other"])) == [None] * 3
    store = open_store(workdir)
    for experiment in ("study", "other"):
        assert store.runs(experiment).keys() == {"base", "base seed 0"}
        points = store.points(store.runs(experiment)["base seed 0"])
        assert (points["curves/loss"], points["f1"]) == ([(1, 0.5), (2, 0.25)], [(0, 0.5)])
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]


def test_a_store_that_is_deleted_midway_is_rebuilt_and_may_be_moved(train, open_store, tmp_path):
    workdir = Workdir(tmp_path / "a b?c%41#'é")
    train(workdir, "r0", [0.5])
    with Mirror(workdir, study()) as mirror:
        eventually(lambda: list(workdir.studies.rglob("*.stamp")))
        (workdir.root / "mlflow.db").unlink()
    assert mirror.problem is None
    moved = Workdir(workdir.root.rename(tmp_path / "moved"))
    train(moved, "r0", [0.5, 0.25])
    assert sync(moved) == 1
    store = open_store(moved)
    assert len(store.artifacts(store.runs()["base seed 0"])) == 5
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


def test_a_server_that_is_down_is_a_sentence_and_sync_fills_another_store(
    workdir, train, open_store, port, monkeypatch, capfd, tmp_path
):
    train(workdir, "r0", [0.5])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://alice:hunter2@127.0.0.1:{port}")
    with Mirror(workdir, study(metrics={"f1": 0.5})) as mirror:
        pass
    assert f"http://127.0.0.1:{port} is behind" in mirror.problem
    assert "refused" in mirror.problem
    serve(workdir, port)
    printed = "".join(capfd.readouterr())
    assert f"Open http://127.0.0.1:{port}" in printed
    stored = "".join(path.read_text() for path in workdir.root.rglob("*") if path.is_file())
    assert "hunter2" not in mirror.problem + printed + stored

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other.db")
    assert sync(workdir) == 1
    assert open_store(f"sqlite:///{tmp_path}/other.db").runs()["base seed 0"].data.metrics["f1"] == 0.5
    assert not (tmp_path / "mlruns").exists()


@pytest.mark.parametrize("interrupt", [False, True])
def test_a_server_that_never_answers_does_not_hold_the_coordinator(workdir, monkeypatch, interrupt):
    monkeypatch.setattr(mirroring, "INTERRUPTED_SECONDS" if interrupt else "STALL_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with contextlib.suppress(KeyboardInterrupt), Mirror(workdir, study()) as mirror:
            follower = mirror._follower.pid
            if interrupt:
                raise KeyboardInterrupt
    assert ("cut short" if interrupt else "stopped answering") in mirror.problem
    assert not psutil.pid_exists(follower)


def test_a_work_folder_that_cannot_be_written_is_no_exception(workdir):
    workdir.root.touch()
    with Mirror(workdir, study()) as mirror:
        pass
    assert "Not a directory" in mirror.problem


def test_sync_raises_when_it_cannot(workdir):
    assert sync(workdir) == 0
    study().save(workdir)
    (workdir.root / "mlflow.db").write_text("This is no database. " * 100)
    with pytest.raises(AblationError, match=r"mlflow\.db up to date: file is not a database"):
        sync(workdir)


def test_the_ui_refuses_a_taken_port_and_an_empty_work_folder(workdir, port):
    with socket.create_server(("127.0.0.1", port)), pytest.raises(InputError, match="--port"):
        serve(workdir, port)
    with pytest.raises(InputError, match="nothing to show"):
        serve(workdir, port)


@contextlib.contextmanager
def listening(command, port, **environment):
    with subprocess.Popen([sys.executable, *command], env=os.environ | environment) as process:
        try:
            eventually(lambda: fetch(port, "/health"))
            yield process
        finally:
            family = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()


@pytest.mark.slow
def test_the_ui_serves_the_report_to_this_machine_only(workdir, open_store, port, tmp_path):
    (tmp_path / "report.html").write_text("<h1>Verdict</h1>")
    study(report=str(tmp_path)).save(workdir)
    code = (
        "import pathlib; from ablation.tracking.ui import Workdir, serve;"
        f"serve(Workdir(pathlib.Path('outputs')), {port})"
    )
    with listening(["-c", code], port) as ui:
        report = open_store(workdir).runs()["Report"].info.run_id
        assert fetch(port, f"/get-artifact?path=report.html&run_uuid={report}") == "<h1>Verdict</h1>"
        assert "machine_learning" in fetch(port, "/")
        assert {found.laddr.ip for found in psutil.Process(ui.pid).net_connections()} == {"127.0.0.1"}
        with pytest.raises(OSError, match="403"):
            fetch(port, "/", Host="elsewhere.invalid")
        with pytest.raises(OSError, match="404"):
            fetch(port, "/ajax-api/3.0/mlflow/assistant/config")


@pytest.mark.slow
def test_a_server_is_stopped_and_restarted_midway(workdir, train, open_store, port, tmp_path, monkeypatch):
    command = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db", "--artifacts-destination", "served"]
    light = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_TRACKING_URI": ""}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://alice:hunter2@127.0.0.1:{port}")
    store = open_store(f"http://127.0.0.1:{port}")
    train(workdir, "r1", [0.5], done=False).write_failure(Failure("Out of luck"))
    with contextlib.ExitStack() as second_server:
        with Mirror(workdir, study(seeds=2)) as mirror:
            with workdir.run("r0").lock():
                train(workdir, "r0", [0.9], done=False)
                with listening(command, port, **light):
                    eventually(lambda: "failure.json" in store.artifacts(store.runs()["base seed 1"]))
                    assert store.runs()["base seed 0"].info.status == "RUNNING"
                train(workdir, "r0", [0.9, 0.8], done=False)
                second_server.enter_context(listening(command, port, **light))
                eventually(lambda: store.runs()["base seed 0"].data.metrics["curves/loss"] == 0.8)
            workdir.run("r1").clear_failure()
            for run_id in ("r0", "r1"):
                train(workdir, run_id, [0.9, 0.8, 0.7] if run_id == "r0" else [0.5, 0.8, 0.7])
            mirror.update(study(seeds=2, metrics={"f1": 0.5}))
        assert mirror.problem is None
        assert sync(workdir) == 2
        runs = store.runs()
        assert [run.info.status for run in runs.values()] == ["FINISHED"] * 3
        assert not store.runs(deleted=True)
        assert store.points(runs["base seed 0"])["curves/loss"] == [(1, 0.9), (2, 0.8), (3, 0.7)]
        assert runs["base seed 1"].data.metrics["f1"] == 0.5
        assert store.artifacts(runs["base seed 1"]) == {path.name for path in workdir.run("r1").records}
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not (workdir.root / "mlflow.db").exists()


@pytest.mark.slow
def test_followers_killed_at_random_moments_leave_an_exact_mirror(workdir, train, open_store):
    chance, seeds = random.Random(0), 20
    pulse = mirroring.pulse_file(workdir)
    for epochs in range(1, 7):
        for seed in range(seeds):
            train(workdir, f"r{seed}", [1 / epoch for epoch in range(1, epochs + 1)], done=False)
        pulse.unlink(missing_ok=True)
        mirror = Mirror(workdir, study(seeds=seeds)).__enter__()
        eventually(pulse.exists)
        time.sleep(chance.uniform(0, 0.5))
        mirroring._end(mirror._follower)
    assert sync(workdir, audit=False) == seeds
    store = open_store(workdir)
    runs = store.runs()
    assert (len(runs), store.runs(deleted=True)) == (seeds + 1, {})
    for seed in range(seeds):
        assert store.points(runs[f"base seed {seed}"])["curves/loss"] == [(epoch, 1 / epoch) for epoch in range(1, 7)]


@pytest.mark.slow
def test_the_follower_of_a_killed_coordinator_tidies_up_and_ends(workdir, train, open_store):
    train(workdir, "r0", [0.5], done=False)
    study().save(workdir)
    code = (
        "import pathlib, time; from ablation.tracking.mirror import *; workdir = Workdir(pathlib.Path('outputs'));"
        "lock = workdir.run('r0').lock(); lock.acquire();"
        "mirror = Mirror(workdir, StudyRecord.load_all(workdir)[0]).__enter__(); time.sleep(300)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as coordinator:
        try:
            eventually(lambda: list(workdir.root.glob("mlartifacts/**/run.json")))
            (follower,) = psutil.Process(coordinator.pid).children()
        finally:
            coordinator.kill()
    eventually(lambda: not follower.is_running() or follower.status() == psutil.STATUS_ZOMBIE)
    assert {run.info.status for run in open_store(workdir).runs().values()} == {"KILLED"}
