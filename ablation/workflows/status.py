"""The state of a study's runs, read from their folders."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ablation.errors import InputError
from ablation.study.plan import PlannedRun, PlannedVariant
from ablation.workflows.jobs import job_for
from ablation.workflows.workspace import Workspace


@dataclass(frozen=True)
class RunStatus:
    variant: str
    seed: int
    id: str
    state: Literal["pending", "running", "done", "failed"]
    epoch: int
    epochs: int
    share: float
    seconds: float
    diverged: bool
    cause: str | None


@dataclass(frozen=True)
class StudyStatus:
    study: str
    profile: str
    synthetic_demo: bool
    runs: list[RunStatus]
    seconds_left: float | None
    """If as many runs as now go on training at once."""


def study_status(space: Workspace) -> StudyStatus:
    runs = [_status(own, run) for own, run in space.plan.runs()]
    distinct = {run.id: run for run in runs}.values()
    trained = sum(run.share for run in distinct)
    left = sum(1 - run.share for run in distinct if run.state != "done" and not run.diverged)
    running = sum(run.state == "running" for run in distinct)
    seconds_left = left * sum(run.seconds for run in distinct) / trained / max(1, running) if trained else None
    return StudyStatus(space.study.name, space.study.profile, space.study.synthesised, runs, seconds_left)


def _status(own: PlannedVariant, run: PlannedRun) -> RunStatus:
    folder, epochs = run.folder, own.settings.training.epochs
    state, failure, result = folder.state(), folder.failure(), folder.result()
    if result:
        epoch, share, seconds = epochs, 1.0, result.seconds
        if job_for(own, run).missing_scores():
            state = "running" if folder.is_locked() else "failed" if failure else "pending"
    else:
        beat = folder.progress()
        epoch, share, seconds = (
            len(folder.history()),
            beat.step / beat.steps if beat else 0,
            beat.seconds if beat else 0,
        )
    shown = "failed" if state == "diverged" else state
    cause = failure.cause if failure and shown == "failed" else None
    return RunStatus(own.name, run.seed, folder.id, shown, epoch, epochs, share, seconds, state == "diverged", cause)


def find_log(space: Workspace, variant: str | None, seed: int | None) -> tuple[RunStatus, Path]:
    """The log of the run that is named. Among several, that of one that failed, or else is running."""
    if variant is not None:
        space.study.variant(variant)
    runs = [run for run in study_status(space).runs if variant in (None, run.variant) and seed in (None, run.seed)]
    if not runs:
        raise InputError(f"There is no seed {seed}: the seeds are {space.study.seeds[0]} to {space.study.seeds[-1]}.")
    for run in sorted(runs, key=lambda run: ("failed", "running", "done", "pending").index(run.state)):
        if (log := space.workdir.run(run.id).log).exists():
            return run, log
    raise InputError("No such run has started, so there is no log yet.")
