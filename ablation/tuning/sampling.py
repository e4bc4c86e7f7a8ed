"""Proposes a trial's parameters from the earlier trials alone, so that a restart proposes the same."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablation.tuning.settings import Search
from ablation.tuning.space import Params

TPE_DRAWS = 5
RANDOM_DRAWS = 200
MOST_LISTED_POINTS = 4096

Distributions = Mapping[str, BaseDistribution]


def proposals(
    search: Search, distributions: Distributions, directions: Sequence[StudyDirection], trials: Sequence[FrozenTrial]
) -> Iterator[Params]:
    """TPE's suggestions, and then others, for a caller that has had those before. Never the same parameters twice."""
    seen = {_frozen(trial.params) for trial in trials}
    for drawn in _draws(search, distributions, directions, trials):
        params = {name: _readable(drawn[name], distribution) for name, distribution in distributions.items()}
        if _frozen(params) not in seen:
            seen.add(_frozen(params))
            yield params


def _draws(
    search: Search, distributions: Distributions, directions: Sequence[StudyDirection], trials: Sequence[FrozenTrial]
) -> Iterator[Params]:
    generator = random.Random(f"{search.seed} {len(trials)}")
    history = list(map(_for_sampler, trials))

    def draw(sampler: optuna.samplers.BaseSampler, earlier: Sequence[FrozenTrial]) -> Params:
        scratch = optuna.create_study(directions=directions, sampler=sampler)
        scratch.add_trials(earlier)
        return scratch.ask(dict(distributions)).params

    for _ in range(TPE_DRAWS):
        seed = generator.getrandbits(32)
        yield draw(TPESampler(seed=seed, n_startup_trials=search.random_trials, constant_liar=True), history)
    axes = list(map(_listed, distributions.values()))
    if 0 < math.prod(map(len, axes)) <= MOST_LISTED_POINTS:
        points = list(itertools.product(*axes))
        generator.shuffle(points)
        yield from (dict(zip(distributions, point, strict=True)) for point in points)
    else:
        yield from (draw(RandomSampler(generator.getrandbits(32)), ()) for _ in range(RANDOM_DRAWS))


def _for_sampler(trial: FrozenTrial) -> FrozenTrial:
    """TPE ignores a failed trial and would go there again. One that was pruned without a score ranks last."""
    if trial.state != TrialState.FAIL:
        return trial
    return create_trial(state=TrialState.PRUNED, params=trial.params, distributions=trial.distributions)


def _listed(distribution: BaseDistribution) -> Sequence[Any]:
    """All its values, or none where they are too many."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    low, step = distribution.low, distribution.step
    if step is None or (steps := round((distribution.high - low) / step)) >= MOST_LISTED_POINTS:
        return ()
    return [low + index * step for index in range(steps + 1)]


def _readable(value: Any, distribution: BaseDistribution) -> Any:
    """A number that people can quote: it keeps four digits of its own, or of a narrow range's width."""
    if not isinstance(distribution, FloatDistribution):
        return value
    size = min(abs(value) or 1, distribution.high - distribution.low)
    rounded = float(f"{value:.12g}") if distribution.step else round(float(value), 3 - math.floor(math.log10(size)))
    return min(max(rounded, distribution.low), distribution.high)


def _frozen(params: Params) -> frozenset[tuple[str, Any]]:
    return frozenset(params.items())
