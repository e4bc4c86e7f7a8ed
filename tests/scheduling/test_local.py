"""The local engine, with real workers that fail in real ways."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest

from ablation.errors import AblationError
from ablation.scheduling import watchdog
from ablation.scheduling.local import LocalEngine
from ablation.scheduling.settings import Resources
from tests.scheduling.bench import Bench, Diary, is_alive, scores, wait_for

SCRIPTS = {
    "calm": "pass",
    "killed-once": "die pass",
    "killed-always": "die",
    "error": "error",
    "nan": "nan",
    "disk": "disk",
}

# No `if __name__ == "__main__"`: people use the API from scripts like this.
COORDINATOR = """
import sys
from pathlib import Path
from ablation.runs.job import Job
from ablation.scheduling.local import LocalEngine
from ablation.scheduling.settings import Resources

print("started", flush=True)
with LocalEngine(Resources(jobs=2, threads=1), 2, grace_seconds=2) as engine:
    engine.submit([Job.load(Path(path)) for path in sys.argv[1:]])
    while engine.unfinished:
        engine.poll(1)
"""


@pytest.fixture(scope="module")
def engine():
    """Shared, since starting its server is most of the cost of these tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("MLFLOW_TRACKING_PASSWORD", "secret")
        with LocalEngine(Resources(jobs=2, threads=1, retries=2), 10) as engine:
            yield engine


@pytest.fixture(scope="module")
def study(engine, tmp_path_factory, small_dataset):
    bench = Bench(tmp_path_factory.mktemp("study"), small_dataset)
    jobs = {name: bench.job(name, script) for name, script in SCRIPTS.items()}
    engine.submit(list(jobs.values()))
    return bench, jobs, Diary(engine).finish()


def test_a_killed_worker_is_retried_and_gives_the_same_scores(study):
    bench, jobs, diary = study
    assert diary.ended["calm"].outcome == diary.ended["killed-once"].outcome == "done"
    assert len(bench.starts("killed-once")) == 2
    assert scores(jobs["killed-once"].folder) == scores(jobs["calm"].folder)


@pytest.mark.parametrize(
    ("name", "starts", "state", "cause"),
    [
        ("killed-always", 3, "failed", "killed (SIGKILL)"),
        ("error", 1, "failed", "the saboteur's own error"),
        ("nan", 1, "diverged", "stopped being numbers"),
        ("disk", 1, "failed", "is full"),
    ],
)
def test_a_failure_has_its_cause_and_bounded_attempts(study, name, starts, state, cause):
    bench, jobs, diary = study
    assert diary.ended[name].outcome == "failed"
    assert cause in diary.ended[name].cause
    assert jobs[name].folder.failure().cause == diary.ended[name].cause
    assert (len(bench.starts(name)), jobs[name].folder.state()) == (starts, state)


def test_workers_have_no_credentials_and_no_report_library(study):
    (seen,) = study[0].starts("calm")
    assert "MLFLOW_TRACKING_PASSWORD" not in seen["environment"]
    assert not {"mlflow", "matplotlib", "seaborn", "typst", "optuna", "pytest"} & set(seen["modules"])


def test_the_server_has_no_thread_that_a_fork_would_lose(study):
    assert psutil.Process(study[0].starts("calm")[0]["server"]).num_threads() == 1


def test_settled_jobs_need_no_process(study):
    _, jobs, _ = study
    before = psutil.Process().children()
    with LocalEngine(Resources(), 2) as engine:
        engine.submit([jobs["calm"], jobs["nan"]])
        assert psutil.Process().children() == before
        assert engine.unfinished == 2
        assert [event.outcome for event in engine.poll(600)] == ["done", "failed"]


def test_a_failed_run_is_tried_again_when_submitted_again(engine, bench):
    job = bench.job("flaky", "error pass")
    for outcome in ("failed", "done"):
        engine.submit([job])
        assert Diary(engine).finish().ended["flaky"].outcome == outcome
    assert job.folder.failure() is None


@pytest.mark.usefixtures("study")  # compiles the kernels
def test_a_hung_worker_leaves_its_stack_in_the_log_and_is_retried(engine, bench, monkeypatch):
    monkeypatch.setattr(engine, "resources", Resources(hang_seconds=1))
    engine.submit([job := bench.job("hangs", "hang pass")])
    diary = Diary(engine).until(lambda: bench.starts("hangs"))
    monkeypatch.undo()
    assert diary.finish().ended["hangs"].outcome == "done"
    assert diary.about("hung")
    assert "in perform" in job.folder.log.read_text()


def test_out_of_memory_is_tried_alone_and_then_fails(engine, bench):
    engine.submit([greedy := bench.job("greedy", "memory"), other := bench.job("other")])
    diary = Diary(engine).finish()
    assert [attempt["neighbours"] for attempt in greedy.folder.attempts()] == [1, 0]
    assert greedy.folder.attempts()[1]["started"] > other.folder.result().finished
    assert "Out of memory" in diary.ended["greedy"].cause


def test_runs_that_do_not_fit_together_take_turns_in_order(engine, bench):
    size = engine.layout.places[0].free_bytes * 2 // 3
    jobs = [replace(bench.job(name), memory_bytes=size) for name in "ba"]
    engine.submit(jobs)
    assert engine.capacity == 1
    Diary(engine).finish()
    assert jobs[1].folder.attempts()[0]["started"] > jobs[0].folder.result().finished


def test_a_held_run_waits_while_others_go_on_and_is_then_taken_over(engine, bench):
    held = bench.job("held")
    with held.folder.lock():
        engine.submit([held, bench.job("free")])
        diary = Diary(engine)
        diary.until(lambda: "free" in diary.ended)
        assert (engine.active, bench.starts("held")) == ([held], [])
    assert diary.finish().ended["held"].outcome == "done"


def test_two_jobs_for_one_run_train_it_once(engine, bench):
    job = bench.job("twice")
    engine.submit([job, replace(job, label="twin")])
    assert [ended.outcome for ended in Diary(engine).finish().ended.values()] == ["done", "done"]
    assert len(job.folder.attempts()) == 1


def test_a_withdrawn_job_stops_at_a_checkpoint_and_never_ends(engine, bench):
    jobs = [bench.job(name, "linger") for name in "abc"]
    engine.submit(jobs)
    diary = Diary(engine).until(lambda: bench.starts("a") and bench.starts("b"))
    for job in reversed(jobs):
        engine.withdraw(job)
    assert engine.unfinished == 0
    diary.until(lambda: not any(is_alive(bench.starts(name)[0]["pid"]) for name in "ab"))
    assert diary.ended == {}
    assert [bool(job.folder.checkpoints()) for job in jobs] == [True, True, False]


def test_a_worker_that_alone_was_told_to_stop_resumes(engine, bench):
    engine.submit([job := bench.job("stopped", "linger pass", epochs=1)])
    diary = Diary(engine).until(lambda: bench.starts("stopped"))
    os.kill(bench.starts("stopped")[0]["pid"], signal.SIGTERM)
    assert diary.finish().ended["stopped"].outcome == "done"
    assert len(diary.about("was told to stop")) == job.folder.log.read_text().count("Resuming at step") == 1


def test_a_server_outlasts_a_sigterm_from_its_first_moment(bench):
    before = set(psutil.Process().children())
    with LocalEngine(Resources(retries=0), 1) as engine:
        engine.submit([bench.job("run")])
        (server,) = set(psutil.Process().children()) - before
        server.terminate()
        assert Diary(engine).finish().ended["run"].outcome == "done"


def test_time_in_which_the_coordinator_was_frozen_too_is_no_hang(bench, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(watchdog, "time", clock)
    now = 0
    dog = watchdog.Watchdog(bench.workdir.run("run"), hang_seconds=10)
    now += 3600
    assert not dog.has_hung()
    verdicts = []
    for _ in range(30):
        now += 1
        verdicts.append(dog.has_hung())
    assert (verdicts[20], verdicts[-1]) == (False, True)


def test_a_killed_server_takes_its_workers_along_and_is_replaced(engine, bench):
    engine.submit([bench.job("orphan", "hang pass")])
    diary = Diary(engine).until(lambda: bench.starts("orphan"))
    (seen,) = bench.starts("orphan")
    os.kill(seen["server"], signal.SIGKILL)
    wait_for(lambda: not is_alive(seen["pid"]))  # with no help from the coordinator
    assert diary.finish().ended["orphan"].outcome == "done"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_no_worker_outlives_its_coordinator(bench, tmp_path, number):
    jobs = [bench.job("polite", "linger"), bench.job("deaf", "hang")]
    for job in jobs:
        job.save(tmp_path / f"{job.label}.json")
    (tmp_path / "script.py").write_text(COORDINATOR)
    command = [sys.executable, "script.py", "polite.json", "deaf.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True) as coordinator:
        try:
            wait_for(lambda: bench.starts("polite") and bench.starts("deaf"))
        finally:
            os.killpg(coordinator.pid, number)  # as a terminal does
        assert coordinator.stdout.read() == b"started\n"
    pids = [bench.starts(job.label)[0][key] for job in jobs for key in ("pid", "server")]
    if number == signal.SIGKILL:
        wait_for(lambda: not any(map(is_alive, pids)))
    assert not any(map(is_alive, pids))
    assert "Stopped at step" in jobs[0].folder.log.read_text()
    assert [job.folder.state() for job in jobs] == ["pending", "pending"]


def test_a_broken_installation_is_one_error_and_fails_no_run(bench, tmp_path, monkeypatch):
    job = bench.job("run")
    (tmp_path / "torch.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    with LocalEngine(Resources(), 1) as engine:
        engine.submit([job])
        with pytest.raises(AblationError, match="while it loaded its libraries"):
            Diary(engine).finish()
    assert job.folder.state() == "pending"
