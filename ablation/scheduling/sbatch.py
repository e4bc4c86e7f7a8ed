"""Hands one batch to Slurm as a job array, through submitit."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from ablation.errors import InputError
from ablation.scheduling.forkserver import tracking_variables
from ablation.scheduling.ledger import Batch, Ledger
from ablation.scheduling.machine import GPU_THREADS
from ablation.scheduling.settings import OWN_OPTIONS, Resources

WARNING_SECONDS = 90  # before the time limit


class _ArrayExecutor(submitit.SlurmExecutor):
    """Submits a command in place of pickled calls.

    submitit files each task's pickle only after sbatch returns, so a coordinator that is killed in between
    would leave an array that cannot start.
    """

    prefix: Sequence[str] = ()

    def submit_tasks(self, command: str, size: int) -> int:
        self.parameters["map_count"] = size
        return int(self._submit_command(command).job_id)

    def _make_submission_command(self, submission_file_path: Path) -> list[str]:
        return [*self.prefix, *super()._make_submission_command(submission_file_path)]


def cpus(resources: Resources) -> int:
    return resources.slurm.cpus or resources.threads or (GPU_THREADS if resources.slurm.gpus else 1)


def submit_batch(
    ledger: Ledger, batch: Batch, resources: Resources, code: Path, at_once: int, after: Sequence[int]
) -> int:
    """Returns the array's job id. It starts when the arrays `after` have ended."""
    slurm = resources.slurm
    names_gpus = any(name.startswith("gpus-per-") for name in slurm.options)
    options = {"requeue": True, "signal": f"B:USR2@{min(WARNING_SECONDS, slurm.minutes * 15)}", **slurm.options}
    batch.logs.mkdir(parents=True, exist_ok=True)
    executor = _ArrayExecutor(batch.logs)
    executor.update_parameters(
        job_name=ledger.job_name,
        comment=batch.path.name,
        partition=slurm.partition,
        account=slurm.account,
        qos=slurm.qos,
        constraint=slurm.constraint,
        gres=f"gpu:{slurm.gpus}" if slurm.gpus and not names_gpus else None,
        cpus_per_task=cpus(resources),
        mem=slurm.memory,
        time=slurm.minutes,
        array_parallelism=at_once,
        dependency=":".join(["afterany", *map(str, after)]) if after else None,
        wckey=None,  # submitit's own is refused where keys are enforced
        stderr_to_stdout=True,
        use_srun=False,  # srun answers SIGTERM by killing its task, which leaves no time for a checkpoint
        additional_parameters={name.replace("-", "_"): value for name, value in options.items() if value is not False},
        setup=[
            "trap '' USR2  # the warning of the time limit, until the job is ready to hear it",
            *slurm.setup,
            f"export PYTHONPATH={shlex.quote(str(code))}${{PYTHONPATH:+:$PYTHONPATH}}",
            *([] if slurm.gpus else ["export CUDA_VISIBLE_DEVICES="]),
        ],
    )
    # sbatch prefers its variables to the script's options, and stores the whole environment with the job.
    overriding = ["SBATCH_ARRAY_INX", *(f"SBATCH_{name.upper().replace('-', '_')}" for name in OWN_OPTIONS)]
    overriding += [f"SBATCH_{name.upper()}" for name in ("partition", "account", "qos") if getattr(slurm, name)]
    hidden = [f"--unset={name}" for name in [*tracking_variables(), *overriding] if name in os.environ]
    executor.prefix = ["flock", str(ledger.sbatch_lock), "env", *hidden]
    command = [sys.executable, "-P", "-u", "-m", "ablation.scheduling.allocation", str(batch.path), ledger.job_name]
    try:
        return executor.submit_tasks(f"exec {shlex.join(command)}", len(batch.runs))
    except FailedJobError as error:
        raise InputError(
            f"Slurm refused the jobs:\n{str(error).strip()}\n"
            "Set what this cluster needs under resources.slurm, as in --set resources.slurm.partition=NAME."
        ) from None
