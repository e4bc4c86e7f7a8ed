"""The runs that a study needs on a corpus."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ablation.data.features import window_starts
from ablation.data.selection import Selection
from ablation.data.settings import DataSettings
from ablation.errors import InputError, suggest
from ablation.files import digest
from ablation.runs.folder import NetworkName, RunFolder
from ablation.runs.identity import Identity, departures
from ablation.runs.sources import Sources, read_sources
from ablation.runs.workdir import Workdir
from ablation.study.study import Study, Variant
from ablation.training.settings import RunSettings


@dataclass(frozen=True)
class PlannedRun:
    identity: Identity
    folder: RunFolder

    @property
    def seed(self) -> int:
        return self.identity.seed


@dataclass(frozen=True)
class PlannedVariant:
    variant: Variant
    settings: RunSettings
    """As trained on this corpus: with the steps per epoch, and without streams or classes that it lacks."""
    selection: Selection
    sources: Sources
    runs: tuple[PlannedRun, ...]

    @property
    def name(self) -> str:
        return self.variant.name

    @cached_property
    def resolved(self) -> dict[str, Any]:
        """Every setting, as JSON."""
        return self.variant.settings.model_dump(mode="json") | self.settings.model_dump(mode="json")

    @cached_property
    def training(self) -> dict[str, Any]:
        """What the identities of its runs have in common."""
        identity = self.runs[0].identity
        return {"settings": identity.settings, "modules": identity.modules, "clips": identity.clips}

    @cached_property
    def key(self) -> str:
        """Names the variant's training and evaluation on this corpus, whatever the seeds."""
        return digest([self.training, departures(self.variant.settings.evaluation), self.selection.test.audio_digest])


@dataclass(frozen=True)
class Lineup:
    """The runs behind one row of the table. A variant is the ensemble of one run's one checkpoint."""

    name: str
    variants: tuple[PlannedVariant, ...]
    repeats: tuple[tuple[PlannedRun, ...], ...]
    top: int = 1
    is_ensemble: bool = False

    @property
    def validated_alike(self) -> bool:
        return len({own.selection.validation.audio_digest for own in self.variants}) == 1

    def checkpoints(self, repeat: tuple[PlannedRun, ...], network: NetworkName) -> list[tuple[RunFolder, int]]:
        """The folder and epoch of each member of a repeat whose runs are trained."""
        seeds = len(repeat) // len(self.variants)
        choices = ["best" if self.top > 1 else v.variant.settings.evaluation.checkpoint for v in self.variants]
        return [
            (run.folder, epoch)
            for index, run in enumerate(repeat)
            if (result := run.folder.result())
            for epoch in result.epochs_of(network, choices[index // seeds], self.top)
        ]


@dataclass(frozen=True)
class Plan:
    study: Study
    variants: Mapping[str, PlannedVariant]

    @property
    def baseline(self) -> PlannedVariant:
        return self.variants[self.study.baseline.name]

    def runs(self) -> Iterator[tuple[PlannedVariant, PlannedRun]]:
        """Seed by seed, so that an unfinished study already has pairs."""
        for index in range(len(self.study.seeds)):
            for variant in self.variants.values():
                yield variant, variant.runs[index]

    @cached_property
    def lineups(self) -> dict[str, Lineup]:
        rows = {name: Lineup(name, (own,), tuple((run,) for run in own.runs)) for name, own in self.variants.items()}
        for name, ensemble in self.study.ensembles.items():
            members, size = tuple(self.variants[member] for member in ensemble.variants), ensemble.seeds
            starts = range(0, len(self.study.seeds) - size + 1, size)
            repeats = tuple(tuple(run for own in members for run in own.runs[n : n + size]) for n in starts)
            top = min(ensemble.top, *(own.settings.training.epochs for own in members))
            rows[name] = Lineup(name, members, repeats, top, is_ensemble=True)
        return rows


def sources_of(variant: Variant, study: Study) -> Sources:
    try:
        modules = variant.settings.model.user_modules()
        return {name: source for module in modules for name, source in read_sources(module, study.folders).items()}
    except InputError as error:
        raise variant.fault(error) from None


def plan_study(study: Study, select: Callable[[DataSettings], Selection], workdir: Workdir) -> Plan:
    baseline = study.baseline
    steps = baseline.settings.training.steps_per_epoch or _steps_per_epoch(baseline, select(baseline.settings.clips))
    variants = {}
    for variant in study.variants:
        selection, sources = select(variant.settings.clips), sources_of(variant, study)
        if not study.synthesised and variant.settings.clips.classes is None:
            _check_classes(variant, selection, study)
        settings = _as_trained(variant, selection, steps)
        shared = departures(settings), {name: digest(source["text"]) for name, source in sources.items()}
        identities = (Identity(*shared, selection.training_digest, seed) for seed in study.seeds)
        runs = tuple(PlannedRun(identity, workdir.run(identity.id)) for identity in identities)
        variants[variant.name] = PlannedVariant(variant, settings, selection, sources, runs)
    return Plan(study, variants)


def _check_classes(variant: Variant, selection: Selection, study: Study) -> None:
    """A recipe names DESED's classes whatever the corpus. Any other unknown name would silently do nothing."""
    known = {*selection.classes, *study.outline.documents[0].value["evaluation"]["decoding"]["class_medians"]}
    for decoding in (variant.settings.training.validation, variant.settings.evaluation.decoding):
        for label in (decoding.class_medians | decoding.class_thresholds).keys() - known:
            raise variant.fault(f'the corpus has no class "{label}". {suggest(label, selection.classes)}')


def _batch_sizes(variant: Variant, selection: Selection) -> dict[str, int]:
    sizes = {name: size if len(getattr(selection, name)) else 0 for name, size in variant.settings.training.batch}
    if not (sizes["strong"] or sizes["weak"]):
        raise variant.fault("its batch has no labelled clips of the kinds that this corpus has.")
    return sizes


def _steps_per_epoch(variant: Variant, selection: Selection) -> int:
    features = variant.settings.features

    def windows(stream: str) -> int:
        durations = getattr(selection, stream).durations
        return sum(len(window_starts(round(seconds * features.sample_rate), features)) for seconds in durations)

    return max(1, min(windows(name) // size for name, size in _batch_sizes(variant, selection).items() if size))


def _as_trained(variant: Variant, selection: Selection, baseline_steps: int) -> RunSettings:
    training = variant.settings.training.model_dump()
    training["steps_per_epoch"] = training["steps_per_epoch"] or baseline_steps
    training["batch"] = _batch_sizes(variant, selection)
    for key in ("class_medians", "class_thresholds"):
        own = training["validation"][key]
        training["validation"][key] = {label: own[label] for label in selection.classes if label in own}
    settings = {"features": variant.settings.features, "model": variant.settings.model, "training": training}
    return RunSettings.model_validate(settings)
