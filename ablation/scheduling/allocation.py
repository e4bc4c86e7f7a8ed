"""What runs inside one Slurm job: the local engine with a single run, which is requeued when its time is up.

python -m ablation.scheduling.allocation BATCH_FOLDER JOB_NAME

Hangs and crashes are thus handled on the node, with no coordinator watching.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import submitit

from ablation.files import read_json, write_json
from ablation.runs.job import GPU_EXPECTED, Job
from ablation.scheduling import squeue
from ablation.scheduling.engine import Ended, give_up
from ablation.scheduling.ledger import Batch
from ablation.scheduling.local import LocalEngine
from ablation.scheduling.sbatch import WARNING_SECONDS, cpus

GRACE_SECONDS = 25.0  # Slurm's default leaves 30 between SIGTERM and SIGKILL
LOCK_SECONDS = 180.0  # the lock of a failed node lasts until its lease on the file server ends
ASK_AGAIN_SECONDS = 2.0  # a busy controller lets requests time out


def run_task(batch: Batch, index: int, task_id: str, job_name: str) -> int:
    """Returns the job's exit status."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGUSR2):  # preemption or scancel; the time limit
        signal.signal(number, lambda number, _: signals.append(number))
    if not batch.is_wanted(index):
        print("No study waits for this run any more.")
        return 0
    job, resources = batch.job(index), batch.resources()
    print(f"{job.label}: the run's own log is {job.folder.log}.")
    with suppress(squeue.SlurmError):
        squeue.call("scontrol", "update", f"JobId={task_id}", f"Comment={batch.path.name} run {job.folder.id}")

    deadline = time.monotonic() + LOCK_SECONDS
    while job.folder.is_locked() and not signals:
        if time.monotonic() > deadline:
            print("Another process has this run.")
            return 1
        time.sleep(1)

    if resources.slurm.gpus:
        os.environ[GPU_EXPECTED] = "1"
    before = _headway(job)
    alone = resources.model_copy(update={"jobs": 1, "threads": resources.threads or cpus(resources)})
    with LocalEngine(alone, 1, GRACE_SECONDS) as engine:
        engine.submit([job])
        while not signals:
            for event in engine.poll(0.25):
                if isinstance(event, Ended):
                    print(event.cause or "Done.")
                    return int(event.outcome != "done")
                print(event.text)
    if job.is_settled():
        return 0

    if signal.SIGUSR2 in signals:
        record = batch.stalls(index)
        stalls = 0 if _headway(job) != before else 1 + (read_json(record) if record.exists() else 0)
        if stalls > resources.retries:
            print(give_up(job, "It makes no progress within its time limit. Raise resources.slurm.time.").cause)
            return 1
        write_json(record, stalls)
    _requeue(task_id, job_name)
    return 1


def _requeue(task_id: str, job_name: str) -> None:
    deadline = time.monotonic() + WARNING_SECONDS
    while time.monotonic() < deadline:
        try:
            # A job that was cancelled, or that Slurm requeues itself, is no longer RUNNING.
            if any(entry.id == task_id and entry.state == "RUNNING" for entry in squeue.entries(job_name)):
                print("Stopped at a checkpoint. Requeueing.")
                squeue.call("scontrol", "requeue", task_id)
        except squeue.SlurmError as error:
            print(error)
            time.sleep(ASK_AGAIN_SECONDS)
        else:
            return
    print("The job could not requeue itself. `ablation run` submits it again.")


def _headway(job: Job) -> object:
    return job.folder.checkpoints()[:1], job.missing_scores()


if __name__ == "__main__":
    environment = submitit.JobEnvironment()
    sys.exit(run_task(Batch(Path(sys.argv[1])), int(environment.array_task_id or 0), environment.job_id, sys.argv[2]))
