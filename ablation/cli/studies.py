"""The commands that take a study. Each imports what it uses, so that `--help` is instant."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ablation.cli import tables
from ablation.cli.options import (
    OUTPUTS,
    ChangedCode,
    Data,
    Engine,
    Jobs,
    Json,
    Out,
    Overrides,
    Profile,
    Study,
    Variant,
    Workdir,
)
from ablation.cli.terminal import Terminal
from ablation.errors import AblationError

if TYPE_CHECKING:
    from ablation.workflows.workspace import Request, Workspace


@contextmanager
def requested(
    study: str, data: str | None, profile: str | None, workdir: Path, overrides: list[str] | None
) -> Iterator["Request"]:
    from ablation.workflows.workspace import Request

    with Terminal() as terminal:
        yield Request(study, data, profile, workdir, overrides or (), terminal)


def opened(request: "Request", *, needs_corpus: bool = True) -> "Workspace":
    from ablation.workflows.ledger import introduce
    from ablation.workflows.workspace import Workspace

    space = Workspace(request, needs_corpus=needs_corpus)
    introduce(space)
    return space


def run(
    study: Study,
    engine: Engine = "local",
    jobs: Jobs = None,
    out: Out = None,
    changed_code: ChangedCode = None,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Train what is missing, then write the report."""
    from ablation.workflows.run import run_study

    with requested(study, data, profile, workdir, overrides) as request:
        reported = run_study(request, engine=engine, jobs=jobs, out=out, changed_code=changed_code)
    tables.show_report(reported)
    if reported.failed:
        raise AblationError(
            f"Runs that failed or diverged: {reported.failed}. See `ablation status` and `ablation logs`. "
            "The same command tries them again, except a seed that diverged, which is a result."
        )


def report(
    study: Study,
    out: Out = None,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Write the report from whatever has finished."""
    from ablation.workflows.run import report_study

    with requested(study, data, profile, workdir, overrides) as request:
        reported = report_study(request, out=out)
    tables.show_report(reported)


def plan(
    study: Study,
    measure: Annotated[
        bool, Option("--measure", help="Time each variant here, for the study's time and memory.")
    ] = False,
    as_json: Json = False,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Build every variant and show its cost. Trains nothing, and needs no corpus."""
    from ablation.workflows.plan import plan_costs

    with requested(study, data, profile, workdir, overrides) as request:
        planned = plan_costs(opened(request, needs_corpus=False), measure)
    (tables.print_json if as_json else tables.show_plan)(planned)


def status(
    study: Study,
    as_json: Json = False,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Show the state of every run, failures, and the time left."""
    from ablation.workflows.status import study_status

    with requested(study, data, profile, workdir, overrides) as request:
        found = study_status(opened(request))
    (tables.print_json if as_json else tables.show_status)(found)


def logs(
    study: Study,
    variant: Variant = None,
    seed: Annotated[int | None, Option(metavar="K", help="The run's seed.")] = None,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Show a run's log: by default that of a run that failed, or else of one that is running."""
    from ablation.workflows.status import find_log

    with requested(study, data, profile, workdir, overrides) as request:
        found, path = find_log(opened(request), variant, seed)
        request.observer.note(f"{found.variant}, seed {found.seed} ({found.state}): {path}")
    with path.open("rb") as log:
        shutil.copyfileobj(log, sys.stdout.buffer)


def bench(
    study: Study,
    variant: Variant = None,
    steps: Annotated[int, Option(min=1, metavar="N", help="The steps to time, after warming up.")] = 5,
    as_json: Json = False,
    data: Data = None,
    profile: Profile = None,
    workdir: Workdir = OUTPUTS,
    overrides: Overrides = None,
) -> None:
    """Time the real training step of a variant, by default the baseline. Needs no corpus."""
    from ablation.workflows.bench import bench_variant

    with requested(study, data, profile, workdir, overrides) as request:
        space = opened(request, needs_corpus=False)
        timing = bench_variant(space, space.study.variant(variant) if variant else space.study.baseline, steps)
    if as_json:
        tables.print_json(timing)
    else:
        tables.say(
            f"{timing.seconds_per_step:.4g} s a step, with a peak of {tables.size(timing.peak_memory_bytes)} "
            f"({timing.device}, {timing.precision}, threads: {timing.threads})"
        )


def cancel(
    study: Study, data: Data = None, profile: Profile = None, workdir: Workdir = OUTPUTS, overrides: Overrides = None
) -> None:
    """Stop a study's Slurm jobs, except those that another study waits for."""
    from ablation.scheduling import slurm

    with requested(study, data, profile, workdir, overrides) as request:
        space = opened(request)
        cancelled, spared = slurm.cancel(space.workdir, space.key)
    tables.say(f"Cancelled jobs: {cancelled}." + (f" Left for other studies: {spared}." if spared else ""))
