"""A study with every variant resolved: recipe, then study, variant, profile and `--set`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ablation.errors import InputError, suggest
from ablation.files import digest
from ablation.runs.identity import departures
from ablation.study.changes import Change, applied, changes_in, parse_override, validated, value_at
from ablation.study.expand import Draft, expand, last_with
from ablation.study.files import find_study, read_chain
from ablation.study.profiles import find_profile, scale
from ablation.study.settings import Ensemble, Settings, StudyFile
from ablation.yamlfile import Document

SECTIONS = tuple(Settings.model_fields)
MERGED = ("variants", "grid", "ensembles")  # a file adds to these keys of the one that it extends
QUESTION = (  # what `inherit: settings` leaves behind
    *(*MERGED, "baseline", "orderings", "placements", "leave_one_out", "only"),
    *("compare", "interactions", "published", "tune", "title", "description"),
)


@dataclass(frozen=True)
class Variant:
    name: str
    where: str
    settings: Settings
    unscaled: Settings
    """As the file has it, before the profile and `--set`."""
    axes: Mapping[str, str]

    def fault(self, cause: object) -> InputError:
        return InputError(f'{self.where}: variant "{self.name}": {cause}')


class Outline:
    """A study's files, read and checked, before a profile is chosen."""

    def __init__(self, chain: Sequence[tuple[Path, Document]], overrides: Sequence[str] = ()) -> None:
        self.chain, self.overrides = chain, tuple(overrides)
        self.path, self.documents = chain[-1][0], [document for _, document in chain]
        changes = [change for text in overrides for change in parse_override(text)]
        self.setting_overrides = [change for change in changes if change.keys[0] in SECTIONS]
        self.study_overrides = [change for change in changes if change.keys[0] not in SECTIONS]
        for change in self.study_overrides:
            if change.keys[0] in ("extends", "inherit", "variants", "grid", "pinned", "published"):
                raise InputError(f"{change.where()}: {change.keys[0]} can only be changed in the study file.")

        merged: dict[str, Any] = {}
        self.changes: list[Change] = []
        self.asking: list[Document] = []  # the files whose variants count
        for document in self.documents:
            if document.value.get("inherit") == "settings":
                merged, self.asking = {key: value for key, value in merged.items() if key not in QUESTION}, []
            self.asking.append(document)
            own = {key: value for key, value in document.value.items() if value is not None}
            shared = {key: own.pop(key) for key in list(own) if key.partition(".")[0] in SECTIONS}
            self.changes += changes_in(shared, document)
            replace(document, value=own).validate(StudyFile)
            merged |= own | {key: merged.get(key, {}) | own[key] for key in MERGED if key in own}
        if self.study_overrides:
            self.spec = validated(StudyFile, applied(merged, self.study_overrides), self.study_overrides)
        else:
            self.spec = StudyFile.model_validate(merged)
        self.tree = applied(Settings().model_dump(mode="json"), self.changes)

    @classmethod
    def read(cls, name: str | Path, overrides: Sequence[str] = ()) -> "Outline":
        return cls(read_chain(find_study(str(name))), overrides)

    @property
    def shown_overrides(self) -> tuple[str, ...]:
        """Those that bear on results."""
        return tuple(text for text in self.overrides if not text.lstrip().startswith("resources"))

    def where(self, *keys: str | int) -> str:
        change = next((change for change in reversed(self.study_overrides) if change.keys[0] == keys[0]), None)
        named = [key for key in keys[:2] if isinstance(key, str)]
        return change.where() if change else last_with(self.documents, *named).where(*keys)

    def section(self, key: str) -> tuple[dict[str, Any], list[Change]]:
        """A section that a layer above this one validates, and the changes that made it."""
        documents = self.asking if key in QUESTION else self.documents
        changes = [c for document in documents for c in changes_in(document.value.get(key), document, (key,))]
        changes += [replace(c, keys=c.keys[1:]) for c in self.study_overrides if c.keys[0] == key and c.keys[1:]]
        return applied({}, changes), changes

    def folder_of(self, key: str) -> Path:
        """What a path under a key is relative to."""
        if any(change.keys[0] == key for change in self.study_overrides):
            return Path()
        return next(path.parent for path, document in reversed(self.chain) if (key,) in document.lines)

    @cached_property
    def drafts(self) -> tuple[dict[str, Draft], str]:
        if self.spec.placements:  # these read the settings that they start from
            validated(Settings, self.tree, self.changes)
        return expand(self.spec, self.asking, self.tree)

    def pins(self, profile: str, variant: str) -> list[Change]:
        document = self.documents[-1]
        values = (document.value.get("pinned") or {}).get(profile, {}).get(variant)
        return list(changes_in(values, document, ("pinned", profile, variant)))

    def resolve(self, draft: Draft) -> Settings:
        context = f'variant "{draft.name}": ' if draft.changes else ""
        return validated(Settings, applied(self.tree, draft.changes, context), [*self.changes, *draft.changes], context)


@dataclass(frozen=True)
class Study:
    outline: Outline
    profile: str
    synthesised: bool
    """Whether the corpus is the demo's."""
    variants: tuple[Variant, ...]
    baseline: Variant
    seeds: range
    ensembles: Mapping[str, Ensemble]

    @property
    def spec(self) -> StudyFile:
        return self.outline.spec

    @property
    def name(self) -> str:
        """The name of its report folder and its MLflow experiment."""
        return self.outline.path.stem + ("" if self.profile == "paper" else f"-{self.profile}")

    @property
    def folders(self) -> list[Path]:
        """Where the user's modules are looked for."""
        return [path.parent for path, _ in reversed(self.outline.chain[1:])]

    def variant(self, name: str) -> Variant:
        _check_names([name], [variant.name for variant in self.variants], str(self.outline.path))
        return next(variant for variant in self.variants if variant.name == name)

    def kept(self, groups: Iterable[Any]) -> tuple[Any, ...]:
        """Those comparisons whose rows `only` has left in."""
        rows = {variant.name for variant in self.variants} | set(self.ensembles)
        return tuple(group for group in groups if rows.issuperset(group))

    def digests(self) -> dict[str, str]:
        """Names each row's settings."""
        rows = {variant.name: digest(departures(variant.settings)) for variant in self.variants}
        for name, ensemble in self.ensembles.items():
            rows[name] = digest([[rows[member] for member in ensemble.variants], ensemble.seeds, ensemble.top])
        return rows

    def published(self) -> dict[str, Mapping[Any, float]]:
        """The figures of the rows that still have the paper's settings, wherever they were changed."""
        published = self.spec.published
        if not published or self.spec.test or published.best_of not in (None, 2 * len(self.seeds)):
            return {}
        same = {name for name, own in self.digests().items() if published.settings.get(name) == own}
        return {name: figures for name, figures in published.figures.items() if name in same}


def resolve_study(outline: Outline, profile: str, synthesised: bool = False) -> Study:
    spec, scaling = outline.spec, find_profile(profile)
    drafts, baseline = outline.drafts
    _check_references(outline, list(drafts), baseline)
    kept = [draft for name, draft in drafts.items() if spec.only is None or name in (baseline, *spec.only)]
    variants = resolve_variants(outline, kept, drafts[baseline], profile, synthesised, beside=drafts.values())

    runs = spec.runs
    if scaling and all(change.keys != ("runs",) for change in outline.study_overrides):
        runs = min(runs, scaling.most_runs)
    by_name = {variant.name: variant for variant in variants}
    for variant in variants:
        if variant.settings.evaluation.metrics != by_name[baseline].settings.evaluation.metrics:
            raise variant.fault(
                "scores of different metrics cannot be compared. Set evaluation.metrics for the whole study."
            )
    ensembles = {}
    for name, ensemble in spec.ensembles.items():
        if by_name.keys() >= set(ensemble.variants):
            place = f'{outline.where("ensembles", name)}: ensemble "{name}"'
            if ensemble.seeds > spec.runs:
                raise InputError(f"{place} needs {ensemble.seeds} seeds, but runs is {spec.runs}.")
            members = [by_name[member].settings for member in ensemble.variants]
            grids = {(s.features.sample_rate, s.features.frames, s.frame_samples, s.clips.classes) for s in members}
            if len(grids) > 1:
                raise InputError(f"{place} averages frame scores, so its variants need the same frames and classes.")
            ensembles[name] = ensemble.model_copy(update={"seeds": min(ensemble.seeds, runs)})
    seeds = range(spec.first_seed, spec.first_seed + runs)
    return Study(outline, profile, synthesised, variants, by_name[baseline], seeds, ensembles)


def resolve_variants(
    outline: Outline,
    drafts: Sequence[Draft],
    baseline: Draft,
    profile: str,
    synthesised: bool,
    beside: Iterable[Draft] = (),
) -> tuple[Variant, ...]:
    """A profile keeps `drafts` apart from those `beside` them too, so leaving a variant out changes no other."""
    named = {draft.name: draft for draft in [baseline, *drafts, *beside]}
    unscaled = {name: outline.resolve(draft) for name, draft in named.items()}
    trees = {name: settings.model_dump(mode="json") for name, settings in unscaled.items()}
    for change in outline.setting_overrides:
        values = {draft.name: value_at(trees[draft.name], change.keys) for draft in [baseline, *drafts]}
        if other := next((name for name, value in values.items() if value != values[baseline.name]), None):
            raise InputError(
                f'{change.where()}: the variants "{baseline.name}" and "{other}" differ in {".".join(change.keys)}, '
                "and this would make them the same in it. Change it in the study file."
            )
    if scaling := find_profile(profile):
        scale(scaling, list(trees.values()), synthesised)

    def variant(draft: Draft) -> Variant:
        last = [*outline.pins(profile, draft.name), *outline.setting_overrides]
        tree, blame = applied(trees[draft.name], last), [*outline.changes, *draft.changes, *last]
        return Variant(draft.name, draft.where, validated(Settings, tree, blame), unscaled[draft.name], draft.axes)

    return tuple(map(variant, drafts))


def _check_references(outline: Outline, variants: list[str], baseline: str) -> None:
    spec = outline.spec
    rows = [*variants, *spec.ensembles]
    _check_names([baseline], variants, outline.where("baseline"))
    _check_names(spec.only or (), variants, outline.where("only"))
    _check_names(spec.published.figures if spec.published else (), rows, outline.where("published"))
    for name, ensemble in spec.ensembles.items():
        if name in variants:
            raise InputError(f'{outline.where("ensembles", name)}: "{name}" names both an ensemble and a variant.')
        _check_names(ensemble.variants, variants, outline.where("ensembles", name))
    for key, groups in (("compare", spec.compare), ("interactions", spec.interactions)):
        for index, group in enumerate(groups):
            _check_names(group, rows, outline.where(key, index))
            if len(set(group)) < len(group):
                raise InputError(f"{outline.where(key, index)}: a variant cannot be compared with itself.")


def _check_names(names: Iterable[str], known: list[str], place: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f'{place}: there is no variant "{name}". {suggest(name, known)}')
