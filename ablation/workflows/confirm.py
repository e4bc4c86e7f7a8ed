"""Writes the study that tests a winner of the validation clips against the baseline, on fresh seeds."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ablation.analysis.findings import by_validation
from ablation.errors import InputError
from ablation.study.study import Variant
from ablation.tuning.followup import Followup, Side, fresh_seed
from ablation.workflows import ledger, report
from ablation.workflows.delivery import check_destination
from ablation.workflows.workspace import Request, Workspace


@dataclass(frozen=True)
class Written:
    path: Path
    command: str
    """Runs it on the same corpus, in the same profile and work folder."""


@dataclass(frozen=True)
class Confirmation:
    metric: str
    ranking: dict[str, float]
    """Mean validation scores, the best first."""
    study: Written | None
    """None where the baseline itself has won."""


def confirm_study(request: Request, *, out: str | Path | None = None) -> Confirmation:
    space = Workspace(request)
    study, folder = space.study, report.destination(space, out)
    check_destination(folder)
    ledger.introduce(space)
    others = [variant.name for variant in study.variants if variant is not study.baseline]
    if not others:
        raise InputError(f"{study.outline.path} has no variant beside the baseline, so there is no winner to confirm.")
    _, findings = report.assess(space)
    if not findings.finished:
        raise unfinished(space, "a winner is picked only from a finished study")
    primary = {name: by_metric[study.spec.primary] for name, by_metric in findings.summaries.items()}
    ranked = findings.ranking if set(findings.ranking) & set(others) else by_validation(others, primary)
    if not ranked:
        raise InputError(f"{study.outline.path}: no variant has a validation score, as all their runs diverged.")
    ranking = {name: primary[name].validation or 0.0 for name in ranked}
    if ranked[0] == study.baseline.name:
        return Confirmation(study.spec.primary, ranking, None)
    winner, origin = study.variant(ranked[0]), f"the best of {len(ranked)} in {study.outline.path.stem}"
    written = write_confirmation(space, study.baseline, winner, origin, folder / f"{study.outline.path.stem}-confirm")
    return Confirmation(study.spec.primary, ranking, written)


def unfinished(space: Workspace, why: str) -> InputError:
    command = run_command(space.request, space.request.study, list(space.request.overrides))
    return InputError(f"{space.study.name} has runs that are not finished, and {why}. First run: {command}")


def write_confirmation(space: Workspace, baseline: Variant, winner: Variant, origin: str, stem: Path) -> Written:
    followup = Followup(
        source=space.study,
        title=f"Does {winner.name} beat {baseline.name} on fresh seeds?",
        description=f"{winner.name} was {origin} on the validation clips. These seeds had no part in that choice.",
        baseline=Side(baseline.name, baseline.unscaled, baseline.settings),
        challenger=Side(winner.name, winner.unscaled, winner.settings),
        first_seed=max(fresh_seed(space.study), ledger.first_unasked_seed(space)),
    )
    return write_followup(space, followup, stem)


def write_followup(space: Workspace, followup: Followup, stem: Path) -> Written:
    path = followup.write(stem.with_name(f"{stem.name}.yaml"), space.workdir.studies)
    return Written(path, run_command(space.request, path, followup.overrides))


def run_command(request: Request, study: str | Path, overrides: list[str]) -> str:
    workdir = None if Path(request.workdir) == Path(Request.workdir) else request.workdir
    options = [("--data", request.data), ("--profile", request.profile), ("--workdir", workdir)]
    options += [("--set", text) for text in overrides]
    words = (str(word) for option in options if option[1] is not None for word in option)
    return shlex.join(["ablation", "run", str(study), *words])
