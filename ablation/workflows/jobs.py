"""Turns planned runs into jobs, and opens the engine that does them."""

from collections.abc import Iterable
from dataclasses import asdict, replace

from ablation.data.dataset import prepare
from ablation.errors import InputError, suggest
from ablation.runs.job import Job
from ablation.scheduling.engine import Engine
from ablation.study.plan import PlannedRun, PlannedVariant
from ablation.workflows.workspace import Workspace

ENGINES = ("local", "slurm")


def job_for(own: PlannedVariant, run: PlannedRun, parts: Iterable[str] = ("validation", "test"), top: int = 1) -> Job:
    """A job without its dataset and memory, which is enough to ask whether it is settled."""
    return Job(
        label=f"{own.name}, seed {run.seed}",
        path=str(run.folder.path),
        dataset="",
        identity=asdict(run.identity),
        settings={key: own.resolved[key] for key in type(own.settings).model_fields},
        parts={part: getattr(own.selection, part).audio_digest for part in parts},
        top=top,
        sources=own.sources,
    )


def study_jobs(space: Workspace) -> list[tuple[PlannedVariant, Job]]:
    """One job per distinct run, in the order of training."""
    tops: dict[str, int] = {}
    for lineup in space.plan.lineups.values():
        tops |= {
            run.folder.id: lineup.top
            for repeat in lineup.repeats
            for run in repeat
            if lineup.top > tops.get(run.folder.id, 1)
        }
    jobs: dict[str, tuple[PlannedVariant, Job]] = {}
    for own, run in space.plan.runs():
        if run.folder.id not in jobs:
            jobs[run.folder.id] = own, job_for(own, run, top=tops.get(run.folder.id, 1))
    return list(jobs.values())


def equipped(space: Workspace, jobs: list[tuple[PlannedVariant, Job]]) -> list[Job]:
    """The jobs with their features cached and their memory estimated."""
    datasets = {(id(own.selection), own.settings.features): own for own, _ in jobs}
    cache, progress = space.workdir.cache, space.observer.progress
    folders = {key: prepare(own.selection, own.settings.features, cache, progress) for key, own in datasets.items()}
    variants = {own.name: own for own, _ in jobs}.values()
    memory = {own.name: space.cost(own.variant).memory_bytes(own.settings.training.batch.total) for own in variants}
    return [
        replace(job, dataset=str(folders[id(own.selection), own.settings.features]), memory_bytes=memory[own.name])
        for own, job in jobs
    ]


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise InputError(f'There is no engine "{name}". {suggest(name, ENGINES)}')


def open_engine(space: Workspace, name: str, jobs: int | None, planned: int) -> Engine:
    resources = space.resources.model_copy(update={"jobs": jobs or space.resources.jobs})
    if name == "slurm":
        from ablation.scheduling.slurm import SlurmEngine

        return SlurmEngine(resources, space.workdir, space.key)
    from ablation.scheduling.local import LocalEngine

    return LocalEngine(resources, planned)
