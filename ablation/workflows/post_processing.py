"""Tunes a finished variant's median filters and thresholds on its stored validation scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

from ablation.analysis.scores import Scoring
from ablation.analysis.wording import HEADLINE
from ablation.errors import InputError
from ablation.scoring.frames import RawScores, medians_of, thresholds_of
from ablation.scoring.settings import Decoding
from ablation.scoring.tune import tune_decoding
from ablation.study.plan import PlannedVariant
from ablation.study.profiles import find_profile
from ablation.study.settings import Settings
from ablation.tuning.followup import Followup, Side
from ablation.tuning.objectives import mean_scores, validation_scorings
from ablation.workflows import ledger, report
from ablation.workflows.confirm import Written, unfinished, write_followup
from ablation.workflows.delivery import check_destination
from ablation.workflows.jobs import job_for
from ablation.workflows.workspace import Request, Workspace


@dataclass(frozen=True)
class Setting:
    """Post-processing by class, with the mean validation scores that it gives."""

    medians: Mapping[str, int]
    thresholds: Mapping[str, float]
    scores: Mapping[str, float]


@dataclass(frozen=True)
class TunedPostProcessing:
    variant: str
    networks: int
    before: Setting
    after: Setting
    study: Written


def tune_post_processing(
    request: Request, *, variant: str | None = None, out: str | Path | None = None
) -> TunedPostProcessing:
    space = Workspace(request)
    study, folder = space.study, report.destination(space, out)
    check_destination(folder)
    ledger.introduce(space)
    own = space.plan.variants[study.variant(variant).name] if variant else space.plan.baseline
    if not all(job_for(own, run, ("validation",)).is_settled() for run in own.runs):
        raise unfinished(space, f'post-processing is tuned on all the runs of "{own.name}"')
    scorings = validation_scorings(space.plan, own.name, space.workdir.scores)
    if not scorings:
        raise InputError(f'Every run of "{own.name}" diverged, so there are no scores to tune on.')

    settings, primary = own.variant.settings, study.spec.primary
    space.observer.progress("Tuning post-processing", 0, 1)
    tuned = tune_decoding(_Stored(scorings), scorings[0].truth, settings.evaluation, primary)
    metrics = list(dict.fromkeys([primary, *HEADLINE]))
    before, after = (_scored(scorings, decoding, metrics) for decoding in (settings.evaluation.decoding, tuned))
    space.observer.progress("Tuning post-processing", 1, 1)

    stem = folder / f"{study.outline.path.stem}-post-processing"
    written = write_followup(space, _followup(space, own, after), stem)
    return TunedPostProcessing(own.name, len(scorings), before, after, written)


class _Stored(Sequence[RawScores]):
    """Reads only the networks that are asked for, since all of a large study's would fill the memory."""

    def __init__(self, scorings: Sequence[Scoring]) -> None:
        self.scorings = scorings

    def __len__(self) -> int:
        return len(self.scorings)

    @overload
    def __getitem__(self, index: int) -> RawScores: ...
    @overload
    def __getitem__(self, index: slice) -> "_Stored": ...
    def __getitem__(self, index: int | slice) -> "RawScores | _Stored":
        return _Stored(self.scorings[index]) if isinstance(index, slice) else self.scorings[index].raw()


def _scored(scorings: Sequence[Scoring], decoding: Decoding, metrics: Sequence[str]) -> Setting:
    classes = scorings[0].truth.classes
    medians = dict(zip(classes, medians_of(decoding, classes), strict=True))
    thresholds = dict(zip(classes, (round(t, 12) for t in thresholds_of(decoding, classes).tolist()), strict=True))
    as_written = decoding.model_copy(update={"class_medians": medians, "class_thresholds": thresholds})
    evaluation = scorings[0].evaluation.model_copy(update={"decoding": as_written})
    return Setting(medians, thresholds, mean_scores([replace(own, evaluation=evaluation) for own in scorings], metrics))


def _followup(space: Workspace, own: PlannedVariant, tuned: Setting) -> Followup:
    study, unscaled, settings = space.study, own.variant.unscaled, own.variant.settings
    if own is not space.plan.baseline:  # it may have its steps from the baseline, whose place it now takes
        training = settings.training.model_copy(update={"steps_per_epoch": own.settings.training.steps_per_epoch})
        settings = settings.model_copy(update={"training": training})
    # The file gives lengths in the frames of the paper profile, which a profile's coarser hop shortens again.
    hop = profile.hop if (profile := find_profile(study.profile)) else 1
    lengths = {label: hop * (length - 1) + 1 for label, length in tuned.medians.items()}
    return Followup(
        source=study,
        title=f"What does tuned post-processing add to {own.name}?",
        description="Median filters and thresholds were tuned for each class on the validation clips of these runs.",
        baseline=Side(own.name, unscaled, settings),
        challenger=Side(
            f"{own.name}, tuned",
            _decoded(unscaled, lengths, tuned.thresholds),
            _decoded(settings, tuned.medians, tuned.thresholds),
        ),
        first_seed=study.seeds[0],
    )


def _decoded(settings: Settings, medians: Mapping[str, int], thresholds: Mapping[str, float]) -> Settings:
    tree = settings.model_dump()
    tree["evaluation"]["decoding"] |= {"class_medians": medians, "class_thresholds": thresholds}
    return Settings.model_validate(tree)
