"""A search space: from Optuna's parameters to a variant of the study, with its run."""

import itertools
import json
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from ablation.data.selection import Selection
from ablation.data.settings import DataSettings
from ablation.errors import InputError, suggest
from ablation.files import digest
from ablation.runs.identity import departures
from ablation.runs.workdir import Workdir
from ablation.study.changes import REMOVED, Change, changes_in, split, validated, value_at
from ablation.study.expand import Draft
from ablation.study.naming import spell
from ablation.study.plan import Plan, PlannedVariant, plan_study
from ablation.study.study import Study, resolve_variants
from ablation.tuning.settings import Axis, Search

CONTEXTS = 100  # in which a value is tried before it is refused

Params = Mapping[str, Any]
"""As Optuna holds them: a number or a choice's name, and one for each entry of a list."""
Values = Mapping[str, Any]
"""Dotted settings, as a study file would have them."""


def read_search(study: Study) -> Search:
    outline = study.outline
    tree, changes = outline.section("tune")
    if not changes:
        raise InputError(
            f"{outline.path} has no tune section. Add one, such as "
            "tune: {space: {model.dropout: {low: 0.1, high: 0.5}}}, or pass --post-processing."
        )
    return validated(Search, tree, changes, "tune: ")


@dataclass(frozen=True)
class Point:
    """A trial's settings, planned beside the baseline for one seed."""

    plan: Plan
    own: PlannedVariant

    @property
    def key(self) -> str:
        """Equal for points that would score the same on the validation clips."""
        return digest([self.own.training, departures(self.own.variant.settings.evaluation)])


class Space:
    """Making one tries every value of the space, so that a slip is refused before anything trains."""

    def __init__(
        self, study: Study, search: Search, select: Callable[[DataSettings], Selection], workdir: Workdir
    ) -> None:
        self.study, self.search, self._select, self._workdir = study, search, select, workdir
        drafts, baseline = study.outline.drafts
        if search.variant is not None and search.variant not in drafts:
            place = study.outline.where("tune", "variant")
            raise InputError(f'{place}: there is no variant "{search.variant}". {suggest(search.variant, drafts)}')
        self._baseline, self._start = drafts[baseline], drafts[search.variant or baseline]
        self._written = {c.keys[1]: c for c in study.outline.section("tune")[1] if c.keys[0] == "space"}
        # A module is chosen before its own settings are.
        self._keys = sorted(search.space, key=lambda key: (len(_scope(key)), not key.endswith(".kind"), key))
        self._options = {key: _options(axis) for key, axis in search.space.items()}
        self.start = self._planned(self._start)
        self.probes = {key: [self._probe(key, value) for value in self._samples(key)] for key in self._keys}
        self.distributions = {name: self._distribution(key) for key in self._keys for name in self.names(key)}

    def names(self, key: str) -> list[str]:
        """The Optuna parameters of a setting."""
        length = self.search.space[key].length
        return [f"{key}[{place + 1}]" for place in range(length)] if length else [key]

    def values(self, params: Params) -> Values:
        """The settings of a point, less those of modules that it does not have."""
        values = {}
        for key, options in self._options.items():
            chosen = [options[params[name]] if options else params[name] for name in self.names(key)]
            values[key] = chosen if self.search.space[key].each else chosen[0]
        return self._in_use(values)

    def point(self, params: Params, name: str) -> Point:
        """Raises InputError where the settings do not go together."""
        return self._checked(self._draft(self.values(params), name))

    def _draft(self, values: Values, name: str = "trial") -> Draft:
        changes: list[Change] = []
        for key in (key for key in self._keys if key in values):
            steps, written = split(key), self._written[key]
            # The padding keeps the blame on this line, whichever step of the dotted key is misspelt.
            origin = ("tune", "space", key, *[""] * len(steps))
            changes += changes_in(values[key], written.document, origin, steps)
        return Draft(name, self.study.outline.where("tune"), (*self._start.changes, *changes))

    def _in_use(self, values: Values) -> Values:
        used: dict[str, Any] = {}
        for key in (key for key in self._keys if key in values):
            steps = split(key)
            if any(steps[: len(_scope(other))] == _scope(other) for other in used):
                tree = self.study.outline.resolve(self._draft(used)).model_dump(mode="json")
                is_users = ":" in str(value_at(tree, (*steps[:-1], "kind")))
                if value_at(tree, steps) is REMOVED and not is_users:
                    continue
            used[key] = values[key]
        return {key: used[key] for key in values if key in used}

    def _planned(self, draft: Draft) -> Point:
        study = self.study
        drafts = list({self._baseline.name: self._baseline, draft.name: draft}.values())
        variants = resolve_variants(study.outline, drafts, self._baseline, study.profile, study.synthesised)
        pair = replace(study, variants=variants, baseline=variants[0], seeds=study.seeds[:1], ensembles={})
        plan = plan_study(pair, self._select, self._workdir)
        return Point(plan, plan.variants[draft.name])

    def _checked(self, draft: Draft) -> Point:
        point = self._planned(draft)
        if _yardstick(point.own) != _yardstick(self.start.own):
            raise InputError(
                f"{draft.changes[-1].where()}: this changes the validation clips, the classes or the metrics, "
                "so the trials' scores could not be compared. Set it outside the space."
            )
        return point

    def _samples(self, key: str) -> list[Any]:
        axis = self.search.space[key]
        if axis.orderings:
            return [axis.orderings]
        if axis.each:
            return [[value] * (axis.length or 0) for value in axis.each]
        return axis.choices or [axis.low, axis.high]

    def _contexts(self) -> Iterator[Values]:
        yield {}
        generator = random.Random(0)
        for _ in range(CONTEXTS):
            yield {key: generator.choice(self._samples(key)) for key in self._keys if generator.random() < 0.7}

    def _probe(self, key: str, value: Any) -> Point:
        """A point with this value, beside whatever other values of the space it needs."""
        faults: list[InputError] = []
        for context in self._contexts():
            try:
                values = self._in_use({**context, key: value})
                point = self._checked(self._draft({**values, key: value}))
            except InputError as fault:
                faults.append(fault)
            else:
                return point
        place = f"{self._draft({key: value}).changes[-1].where()}:"
        raise min(faults, key=lambda fault: (not str(fault).startswith(place), "Did you mean" not in str(fault)))

    def _distribution(self, key: str) -> BaseDistribution:
        axis = self.search.space[key]
        if axis.low is None or axis.high is None:
            return CategoricalDistribution(list(self._options[key]))
        setting = value_at(self.probes[key][0].own.variant.unscaled.model_dump(mode="json"), split(key))
        if isinstance(setting, int) and all(number % 1 == 0 for number in (axis.low, axis.high, axis.step or 1)):
            return IntDistribution(int(axis.low), int(axis.high), log=axis.log, step=int(axis.step or 1))
        return FloatDistribution(axis.low, axis.high, log=axis.log, step=axis.step)


def _scope(key: str) -> tuple[str, ...]:
    """The settings that choosing this one may take away."""
    return split(key.removesuffix(".kind"))


def _options(axis: Axis) -> dict[str, Any]:
    """Optuna stores only plain choices, so each goes by a name."""
    values = list(map(list, itertools.permutations(axis.orderings))) if axis.orderings else axis.choices or axis.each
    exact = {json.dumps(value): value for value in values or ()}
    spelt = {spell(value): value for value in exact.values()}
    return spelt if len(spelt) == len(exact) else exact


def _yardstick(own: PlannedVariant) -> object:
    clips = own.selection.validation
    return clips.audio_digest, clips.label_digest, own.selection.classes, own.variant.settings.evaluation.metrics
