"""Trains what a study is missing, and reports."""

from pathlib import Path

from ablation.analysis.gather import corpus_notes, twin_notes
from ablation.analysis.wording import counted
from ablation.errors import AblationError
from ablation.runs.job import Job
from ablation.study.plan import PlannedVariant
from ablation.tracking.mirror import Mirror
from ablation.workflows import ledger, report
from ablation.workflows.changed_code import settle_changed_code
from ablation.workflows.delivery import check_destination
from ablation.workflows.jobs import check_engine, equipped, open_engine, study_jobs
from ablation.workflows.records import study_record
from ablation.workflows.watch import Watch
from ablation.workflows.workspace import Request, Workspace


def run_study(
    request: Request,
    *,
    engine: str = "local",
    jobs: int | None = None,
    out: str | Path | None = None,
    changed_code: str | None = None,
) -> report.Reported:
    check_engine(engine)
    space = _open(request, out)
    planned = study_jobs(space)
    settle_changed_code(space, {job.folder: job.settings for _, job in planned}, changed_code)
    for note in (*corpus_notes(space.plan), *twin_notes(space.plan), *ledger.what_changed(space)):
        space.observer.note(note)
    ledger.remember(space)

    missing = [(own, job) for own, job in planned if not job.is_settled()]
    untrained = sum(job.folder.state() != "done" for _, job in missing)
    space.observer.note(
        f"{space.study.name}: {counted(len(planned), 'run')}, "
        f"{len(planned) - untrained} already trained, {untrained} to train."
    )
    return _finish(space, missing, len(planned), engine, jobs, out)


def report_study(request: Request, *, out: str | Path | None = None) -> report.Reported:
    """Trains nothing. Trained runs that lack the scores of a new test set or ensemble get them first."""
    space = _open(request, out)
    planned = study_jobs(space)
    for note in ledger.what_changed(space):
        space.observer.note(note)
    unscored = [(own, job) for own, job in planned if job.missing_scores() and not job.folder.is_locked()]
    if stale := [job for _, job in unscored if job.folder.changed_code(job.settings)]:
        space.observer.note(
            f"Scores are missing for {counted(len(stale), 'run')}, whose code has changed since the training. "
            "`ablation run --changed-code reuse` infers them with today's."
        )
        unscored = [(own, job) for own, job in unscored if job not in stale]
    return _finish(space, unscored, len(planned), "local", None, out)


def _open(request: Request, out: str | Path | None) -> Workspace:
    space = Workspace(request)
    check_destination(report.destination(space, out))
    space.costs()
    ledger.introduce(space)
    return space


def _finish(
    space: Workspace,
    missing: list[tuple[PlannedVariant, Job]],
    total: int,
    engine_name: str,
    jobs: int | None,
    out: str | Path | None,
) -> report.Reported:
    unrecorded = None  # a failure that the run's folder could not take, as on a full disk
    with Mirror(space.workdir, study_record(space)) as mirror:
        if missing:
            with open_engine(space, engine_name, jobs, total) as engine:
                watch = Watch(engine, space.observer, total, total - len(missing))
                watch.submit(equipped(space, missing))
                while engine.unfinished:
                    for ended in watch.tick():
                        if ended.outcome == "failed" and not ended.job.folder.failure():
                            unrecorded = ended.cause
        if unrecorded:
            raise AblationError(unrecorded)
        reported = report.write(space, report.destination(space, out))
        mirror.update(reported.record)
    if mirror.problem:
        space.observer.note(mirror.problem)
    return reported
