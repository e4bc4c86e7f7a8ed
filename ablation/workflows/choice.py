"""Chooses one of a study's networks, on validation clips."""

from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from ablation.analysis.collect import Collector, Repeat
from ablation.analysis.scores import Scoring
from ablation.analysis.wording import in_prose
from ablation.errors import InputError, suggest
from ablation.runs.folder import NETWORKS, NetworkName
from ablation.study.plan import Lineup
from ablation.training.detector import Detector, Member
from ablation.workflows.records import corpus_tags
from ablation.workflows.workspace import Workspace


@dataclass(frozen=True)
class Wish:
    """What is left open is the baseline, and its best seed and network."""

    variant: str | None = None
    seed: int | None = None
    network: str | None = None


@dataclass(frozen=True)
class Choice:
    detector: Detector
    test: Scoring
    """The scores that the report has of it."""


def choose(space: Workspace, wish: Wish) -> Choice:
    """Of equal scores the lowest seed wins, and the student."""
    lineup, primary = _lineup(space, wish.variant), space.study.spec.primary
    collector = Collector(space.plan, space.workdir.scores)
    found = []
    for repeat, network in _candidates(space, lineup, wish):
        if all(run.folder.state() == "done" for run in repeat):
            with suppress(FileNotFoundError):  # trained, but not yet scored
                found.append((_validation(collector, lineup, repeat, network, primary), repeat, network))
    if not found:
        which = "no finished run" if wish.seed is None else f"no finished run of seed {wish.seed}"
        raise InputError(
            f'"{lineup.name}" has {which} in {space.request.workdir} ({space.study.profile} profile). Train it with '
            "`ablation run`, or give the --data, --profile, --workdir and --set that it was trained with."
        )
    value, repeat, network = max(found, key=lambda item: item[0])

    seeds = list(dict.fromkeys(run.seed for run in repeat))
    checkpoints = lineup.checkpoints(repeat, network)
    what = f"the ensemble of {len(checkpoints)} {network}s" if lineup.is_ensemble else f"the {network}"
    epoch = "" if lineup.is_ensemble else f", epoch {checkpoints[0][1]}"
    rank = f"the best of {len(found)}, with" if len(found) > 1 else "with"
    name = (
        f'{what} of "{lineup.name}", seed {" and ".join(map(str, seeds))}{epoch}: '
        f"{rank} a validation {in_prose(primary)} of {value:.4f}"
    )
    settings = {run.folder: own.settings for own in lineup.variants for run in own.runs}
    attempts = [attempt for run in repeat for attempt in run.folder.attempts()]
    first = lineup.variants[0]
    detector = Detector(
        name=name,
        classes=first.selection.classes,
        decoding=first.variant.settings.evaluation.decoding,
        members=tuple(Member(settings[folder], folder.weights(network, epoch)) for folder, epoch in checkpoints),
        demo=space.study.synthesised,
        sources={module: source for own in lineup.variants for module, source in own.sources.items()},
        code=tuple(attempt["code"] for attempt in attempts),
        provenance={
            "study": space.study.outline.path.stem,
            "variant": lineup.name,
            "seed": seeds[0],
            "network": network,
            **corpus_tags(space),
            "credit": space.corpus.credit,
            "overrides": list(space.study.outline.shown_overrides),
            "validation": {primary: value},
            "runs": [{"id": folder.id, "epoch": epoch} for folder, epoch in checkpoints],
            "training": [{key: own[key] for key in ("device", "precision", "commit", "versions")} for own in attempts],
        },
    )
    return Choice(detector, collector.scoring(lineup, repeat, network, "test"))


def _lineup(space: Workspace, name: str | None) -> Lineup:
    names = [*(variant.name for variant in space.study.variants), *space.study.ensembles]
    if name is not None and name not in names:
        raise InputError(f'{space.study.outline.path}: there is no variant "{name}". {suggest(name, names)}')
    return space.plan.lineups[name or space.study.baseline.name]


def _candidates(space: Workspace, lineup: Lineup, wish: Wish) -> list[tuple[Repeat, NetworkName]]:
    if wish.network not in (None, *NETWORKS):
        raise InputError(f'--network: a run has no "{wish.network}". {suggest(str(wish.network), NETWORKS)}')
    repeats = [repeat for repeat in lineup.repeats if wish.seed in (None, repeat[0].seed)]
    if not repeats:
        seeds = ", ".join(str(repeat[0].seed) for repeat in lineup.repeats)
        raise InputError(f'--seed {wish.seed}: "{lineup.name}" of {space.study.name} has the seeds {seeds}.')
    return [(repeat, network) for repeat in repeats for network in NETWORKS if wish.network in (None, network)]


def _validation(collector: Collector, lineup: Lineup, repeat: Repeat, network: NetworkName, metric: str) -> float:
    """Members that were validated on different clips cannot be averaged there, so their own scores are."""
    if lineup.validated_alike:
        return collector.scoring(lineup, repeat, network, "validation").scores().overall[metric]
    return fmean(
        _validation(collector, collector.plan.lineups[own.name], (run,), network, metric)
        for own in lineup.variants
        for run in own.runs
        if run in repeat
    )
