"""What a search maximises. Everything here is read from validation clips."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from ablation.analysis.collect import Collector
from ablation.analysis.scores import Scoring
from ablation.runs.folder import NETWORKS
from ablation.study.costs import VariantCost
from ablation.study.plan import Plan
from ablation.tuning.settings import COSTS
from ablation.tuning.space import Point


def validation_scorings(plan: Plan, name: str, cache: Path) -> list[Scoring]:
    """The student and the teacher of each of a variant's trained runs."""
    lineup, collector = plan.lineups[name], Collector(plan, cache)
    trained = [repeat for repeat in lineup.repeats if repeat[0].folder.state() == "done"]
    return [collector.scoring(lineup, repeat, network, "validation") for repeat in trained for network in NETWORKS]


def mean_scores(scorings: Sequence[Scoring], metrics: Sequence[str]) -> dict[str, float]:
    exact = any(metric.endswith("_exact") for metric in metrics)
    scores = [replace(scoring, exact=exact).scores().overall for scoring in scorings]
    return {metric: fmean(own[metric] for own in scores) for metric in metrics}


def objective_values(point: Point, objectives: Sequence[str], cost: VariantCost, cache: Path) -> list[float]:
    metrics = [name for name in objectives if name not in COSTS]
    scores = mean_scores(validation_scorings(point.plan, point.own.name, cache), metrics)
    return [float(getattr(cost, name)) if name in COSTS else scores[name] for name in objectives]
