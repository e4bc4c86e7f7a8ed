"""What a study would train and what that would cost. It trains nothing."""

from dataclasses import dataclass

from ablation.scheduling import machine
from ablation.study.naming import differences, spell
from ablation.study.study import Variant
from ablation.workflows.bench import Timing, as_trained, bench_variant
from ablation.workflows.workspace import Workspace

DESED_VALIDATION_CLIPS = 2500 + 158
MEASURED_STEPS = 2


@dataclass(frozen=True)
class VariantPlan:
    name: str
    parameters: int
    macs: int
    output_frames: int
    changes: dict[str, str]
    """What differs from the baseline."""
    same_runs_as: str | None
    runs: int
    runs_done: int | None
    """None without a corpus, on which a run's identity depends."""
    seconds_per_run: float | None
    timing: Timing | None


@dataclass(frozen=True)
class StudyPlan:
    study: str
    profile: str
    synthetic_demo: bool
    baseline: str
    variants: list[VariantPlan]
    ensembles: list[str]
    digests: dict[str, str]
    """Of each row's settings, for a study's `published`."""
    runs_to_train: int
    runs_at_once: int | None
    seconds: float | None


def plan_costs(space: Workspace, measure: bool = False) -> StudyPlan:
    study, costs = space.study, space.costs()
    trainings = {own.name: (as_trained(space, own).model_dump_json(), own.settings.clips) for own in study.variants}
    planned = len(set(trainings.values())) * len(study.seeds)
    threads = machine.layout(space.resources, planned).threads if measure else None

    first: dict[object, VariantPlan] = {}
    variants = []
    for index, own in enumerate(study.variants):
        twin, cost = first.get(trainings[own.name]), costs[own.name]
        timing = twin.timing if twin else bench_variant(space, own, MEASURED_STEPS, threads) if measure else None
        if measure:
            space.observer.progress("Timing the variants", index + 1, len(study.variants))
        runs = space.plan.variants[own.name].runs if space.has_corpus else None
        row = VariantPlan(
            name=own.name,
            parameters=cost.parameters,
            macs=cost.macs,
            output_frames=cost.output_frames,
            changes={key: spell(value) for key, value in differences(own.settings, study.baseline.settings).items()},
            same_runs_as=twin.name if twin else None,
            runs=len(study.seeds),
            runs_done=None if runs is None else sum(run.folder.state() in ("done", "diverged") for run in runs),
            seconds_per_run=_run_seconds(space, own, timing) if timing else None,
            timing=timing,
        )
        variants.append(row)
        first.setdefault(trainings[own.name], row)

    missing = [(row, row.runs - (row.runs_done or 0)) for row in first.values()]
    at_once = seconds = None
    if measure:
        peak = max(row.timing.peak_memory_bytes for row in variants if row.timing)
        at_once = machine.capacity(space.resources, peak, planned)
        seconds = sum((row.seconds_per_run or 0) * count for row, count in missing) / at_once
    to_train = sum(count for _, count in missing)
    ensembles = list(study.ensembles)
    return StudyPlan(
        study.name,
        study.profile,
        study.synthesised,
        study.baseline.name,
        variants,
        ensembles,
        study.digests(),
        to_train,
        at_once,
        seconds,
    )


def _run_seconds(space: Workspace, variant: Variant, timing: Timing) -> float:
    training, held_out = as_trained(space, variant).training, DESED_VALIDATION_CLIPS
    if space.has_corpus:
        selection = space.select(variant.settings.clips)
        held_out = len(selection.validation) + len(selection.weak_validation)
    steps = (training.steps_per_epoch or 0) * timing.seconds_per_step
    return training.epochs * (steps + 2 * held_out * timing.inference_seconds_per_clip)
