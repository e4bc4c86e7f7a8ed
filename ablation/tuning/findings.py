"""A search's trials as its report tells of them."""

import warnings
from collections.abc import Sequence

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablation.report.search import Objective, SearchFacts, Trial
from ablation.tuning.store import Store, direction_of, objectives_of

LEAST_FOR_IMPORTANCE = 3


def search_facts(store: Store) -> SearchFacts:
    """With several objectives, the best trial is the one on the Pareto front that is best in the first."""
    objectives = tuple(Objective(name, direction_of(name)) for name in objectives_of(store.space))
    complete = [trial for trial in store.trials if trial.state == TrialState.COMPLETE]
    best = max(complete, key=lambda t: [o.sign * v for o, v in zip(objectives, t.values, strict=True)], default=None)
    return SearchFacts(
        objectives=objectives,
        trials=tuple(map(told, store.trials)),
        importance=_importance(store, complete),
        best=best.number if best else None,
        pareto=tuple(trial.number for trial in store.study.best_trials) if len(objectives) > 1 else (),
    )


def told(trial: FrozenTrial) -> Trial:
    number, settings, reason = trial.number, trial.user_attrs["settings"], trial.user_attrs.get("reason")
    if trial.state == TrialState.COMPLETE:
        return Trial(number, "complete", settings, tuple(trial.values))
    if trial.state == TrialState.PRUNED:
        return Trial(number, "pruned", settings)
    if "run" not in trial.user_attrs:
        return Trial(number, "rejected", settings, reason=reason)
    return Trial(number, "failed" if reason else "running", settings, reason=reason)


def _importance(store: Store, complete: Sequence[FrozenTrial]) -> dict[str, float]:
    if len(complete) < LEAST_FOR_IMPORTANCE or len({trial.values[0] for trial in complete}) < 2:
        return {}
    first = optuna.create_study(direction=store.study.directions[0])
    first.add_trials(create_trial(value=t.values[0], params=t.params, distributions=t.distributions) for t in complete)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        shares = get_param_importances(first, evaluator=PedAnovaImportanceEvaluator(target_quantile=0.3))
    space = store.space
    summed = {key: float(sum(shares.get(name, 0) for name in space.names(key))) for key in space.search.space}
    return dict(sorted(summed.items(), key=lambda item: -item[1]))
