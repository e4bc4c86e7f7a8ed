"""The Slurm engine on a real cluster, whose largest array has three tasks."""

import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from ablation.errors import AblationError, InputError
from ablation.scheduling.local import LocalEngine
from ablation.scheduling.settings import Resources
from ablation.scheduling.slurm import SlurmEngine, cancel, queued
from tests.scheduling.bench import Bench, Diary, is_alive, scores, wait_for
from tests.scheduling.cluster import empty_queue, slurm

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _leave_no_job(cluster):
    yield
    empty_queue()


def engine_for(bench, study="study", retries=3, **settings):
    return SlurmEngine(Resources(retries=retries, slurm={"gpus": 0, **settings}), bench.workdir, study)


def queue(column="%i", *filters):
    return slurm("squeue", "--noheader", "--array", "--sort=i", f"--format={column}", *filters).splitlines()


def test_a_run_survives_the_time_limit_preemption_and_scancel(tmp_path, small_dataset, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "secret")
    (tmp_path / "Jo's runs").mkdir()
    bench = Bench(tmp_path / "Jo's runs", small_dataset)
    job = bench.job("run", "linger", epochs=1)
    engine = engine_for(bench, cpus=1, setup=["export FROM_SETUP=yes"])
    engine.submit([job])
    (task,), diary = queue(), Diary(engine)

    def started(count):
        return lambda: len(bench.starts("run")) == count

    wait_for(started(1))
    assert queue("%k")[0].endswith(" run run")
    slurm("scancel", "--batch", "--signal=USR2", task)  # the warning of the time limit
    wait_for(started(2))  # with no coordinator watching
    slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    diary.until(started(3))
    assert queue() == [task]
    slurm("scancel", task)
    diary.until(started(4))
    bench.hurry("run")
    assert diary.finish().ended["run"].outcome == "done"
    assert diary.about("was requeued")
    assert len(diary.about("ended (CANCELLED)")) == 1
    log = job.folder.log.read_text()
    assert (log.count("Stopped at step"), log.count("Resuming at step")) == (3, 3)

    seen = bench.starts("run")[0]
    assert Path(seen["package"]).is_relative_to(bench.workdir.slurm)
    assert seen["environment"]["FROM_SETUP"] == "yes"
    assert "MLFLOW_TRACKING_PASSWORD" not in seen["environment"]

    bench.hurry("calm")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with LocalEngine(Resources(threads=1), 1) as local:
        local.submit([calm := bench.job("calm", "linger", epochs=1)])
        Diary(local).finish()
    assert scores(job.folder) == scores(calm.folder)


def test_a_stop_that_reaches_the_worker_before_its_job_fails_no_run(bench):
    engine = engine_for(bench, retries=0)
    engine.submit([job := bench.job("run", "linger pass", epochs=1)])
    (seen,) = wait_for(lambda: bench.starts("run"))
    worker, allocation = psutil.Process(seen["pid"]), psutil.Process(seen["server"]).parent()
    worker.terminate()
    wait_for(lambda: not is_alive(worker.pid))
    time.sleep(0.5)  # the job would have acted by now
    assert job.folder.failure() is None
    allocation.terminate()
    assert Diary(engine).finish().ended["run"].outcome == "done"
    assert len(job.folder.attempts()) == 2


def test_a_job_requeues_itself_though_the_controller_is_slow_to_answer(bench, tmp_path, fake_command):
    for name, first_word in (("squeue", "--all"), ("scontrol", "requeue")):
        first_call = f'[ -n "$SLURM_JOB_ID" ] && [ "$1" = {first_word} ] && mkdir {tmp_path}/{name}'
        fake_command(name, f'{first_call} && exit 1; exec {shutil.which(name)} "$@"')
    engine = engine_for(bench, retries=0)
    engine.submit([bench.job("run", "linger pass", epochs=1)])
    wait_for(lambda: bench.starts("run"))
    slurm("scancel", "--batch", "--signal=USR2", *queue())
    assert Diary(engine).finish().ended["run"].outcome == "done"
    assert (tmp_path / "squeue").exists()
    assert (tmp_path / "scontrol").exists()


def test_a_job_that_was_ending_when_its_study_came_back_costs_no_attempt(bench):
    job = bench.job("run", "hang pass")
    engine_for(bench).submit([job])
    (seen,) = wait_for(lambda: bench.starts("run"))
    cancel(bench.workdir, "study")
    engine = engine_for(bench, retries=0)
    engine.submit([job])
    assert queue("%T") == ["COMPLETING"]
    psutil.Process(seen["pid"]).kill()  # or it would take its whole grace
    assert Diary(engine).finish().ended["run"].outcome == "done"


def test_coordinators_at_one_instant_submit_once_in_order_and_under_the_cap(bench):
    jobs = [bench.job(name) for name in "abcdefg"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: engine_for(bench, partition="closed", max_jobs=2).submit(jobs), range(3)))
    assert queued(bench.workdir) == set("abcdefg")
    ids, dependencies = zip(*(line.split() for line in queue("%i %E")), strict=True)
    first, second, _ = dict.fromkeys(task.partition("_")[0] for task in ids)
    assert len(ids) == 7
    assert dependencies[0] == "(null)"
    assert f"afterany:{first}" in dependencies[3]
    assert f"afterany:{second}" in dependencies[6]
    assert "ArrayTaskThrottle=2" in slurm("scontrol", "show", "job", first)
    assert "ArrayTaskThrottle=2" in slurm("scontrol", "show", "job", second)


def test_cancel_spares_what_another_study_waits_for_and_ends_the_coordinator(bench):
    shared, own, pruned = (bench.job(name) for name in ("shared", "own", "pruned"))
    first, second = (engine_for(bench, study, partition="closed") for study in ("first", "second"))
    first.submit([shared, own, pruned])
    second.submit([shared])
    first.withdraw(pruned)
    assert queued(bench.workdir) == {"shared", "own"}
    assert cancel(bench.workdir, "first") == (1, 1)
    with pytest.raises(AblationError, match="cancelled"):
        Diary(first).finish()
    assert queued(bench.workdir) == {"shared"}
    assert cancel(bench.workdir, "second") == (1, 0)
    assert queue() == []
    engine_for(bench, "first", partition="closed").submit([own])
    assert queued(bench.workdir) == {"own"}


def test_a_coordinator_killed_in_sbatch_leaves_no_duplicate(bench, tmp_path, fake_command):
    job = bench.job("run")
    job.save(tmp_path / "job.json")
    fake_command("sbatch", f'touch {tmp_path}/called; sleep 2; exec {shutil.which("sbatch")} "$@"')
    script = """
from pathlib import Path
from ablation.scheduling.slurm import Job, Resources, SlurmEngine, Workdir
resources = Resources(slurm={"gpus": 0})
SlurmEngine(resources, Workdir(Path("work")), "study").submit([Job.load(Path("job.json"))])
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as coordinator:
        wait_for((tmp_path / "called").exists)
        coordinator.send_signal(signal.SIGKILL)
    engine = engine_for(bench)
    engine.submit([job])
    diary = Diary(engine).finish()
    assert diary.ended["run"].outcome == "done"
    assert (len(diary.about("Attached")), diary.about("Submitted")) == (1, [])


def test_a_failing_squeue_is_not_an_empty_queue(bench, tmp_path, fake_command):
    engine = engine_for(bench, partition="closed")
    engine.submit([bench.job("run")])
    before = queue()
    fake_command("squeue", "echo 'Socket timed out' >&2; exit 1")
    diary = Diary(engine)
    diary.until(lambda: diary.about("Socket timed out"))
    with pytest.raises(InputError, match="Socket timed out"):
        engine_for(bench).submit([bench.job("run")])
    with pytest.raises(AblationError, match="Socket timed out"):
        queued(bench.workdir)
    (tmp_path / "bin" / "squeue").unlink()
    diary.until(lambda: diary.about("PartitionDown"))
    assert (queue(), diary.ended) == (before, {})


def test_failures_end_with_their_cause(bench):
    broken = engine_for(bench, "broken", retries=1, setup=["exit 3"])
    broken.submit([lost := bench.job("lost")])
    engine = engine_for(bench)
    engine.submit([bench.job("error", "error")])
    assert "ended (FAILED) before the run did. Gave up after attempt 2" in Diary(broken).finish().ended["lost"].cause
    assert lost.folder.state() == "failed"
    assert "the saboteur's own error" in Diary(engine).finish().ended["error"].cause
    assert len(bench.starts("error")) == 1


@pytest.mark.parametrize(("settings", "words"), [({"partition": "absent"}, "invalid partition"), ({"gpus": 1}, "gres")])
def test_a_refusal_is_bad_input(bench, settings, words):
    with pytest.raises(InputError, match=words):
        engine_for(bench, **settings).submit([bench.job("run")])


def test_settings_reach_slurm(bench, monkeypatch):
    monkeypatch.setenv("SBATCH_JOB_NAME", "mine")
    monkeypatch.setenv("SQUEUE_PARTITION", "main")
    settings = {"partition": "closed", "account": "lab", "cpus": 2, "time": "1-02:30", "options": {"nice": 7}}
    engine_for(bench, **settings).submit([bench.job("run")])
    assert queued(bench.workdir) == {"run"}
    monkeypatch.delenv("SQUEUE_PARTITION")
    assert queue("%P %a %C %l %y") == ["closed lab 2 1-02:30:00 7"]


def test_a_run_that_gets_nowhere_in_its_time_is_not_requeued_for_ever(bench):
    engine = engine_for(bench, retries=0)
    engine.submit([bench.job("stuck", "hang")])
    wait_for(lambda: bench.starts("stuck"))
    slurm("scancel", "--batch", "--signal=USR2", *queue())
    assert "Raise resources.slurm.time" in Diary(engine).finish().ended["stuck"].cause
