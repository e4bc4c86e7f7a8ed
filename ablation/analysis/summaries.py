"""One row's score in one metric, over its runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ablation.analysis.evidence import RunResult
from ablation.analysis.inference import Sample
from ablation.analysis.pairing import score


@dataclass(frozen=True)
class Summary:
    runs: int = 0
    networks: int = 0
    mean: float | None = None
    sd: float | None = None
    low: float | None = None
    high: float | None = None
    student: float | None = None
    teacher: float | None = None
    best: float | None = None
    """The best of the `networks` on the test clips, as papers report it. It is optimistic."""
    best_above_mean: float | None = None
    validation: float | None = None


def summarise(runs: Sequence[RunResult], metric: str) -> Summary:
    if not runs:
        return Summary()
    scores = [score(run, metric) for run in runs]
    networks = [network for run in runs for network in run.networks]
    mean, best = fmean(scores), max(network.test[metric] for network in networks)
    sample = Sample.of(scores) if len(scores) > 1 else None
    return Summary(
        runs=len(runs),
        networks=len(networks),
        mean=mean,
        sd=sample.sd if sample else None,
        low=mean - sample.half_width if sample else None,
        high=mean + sample.half_width if sample else None,
        student=_mean([network.test[metric] for network in networks if network.network == "student"]),
        teacher=_mean([network.test[metric] for network in networks if network.network == "teacher"]),
        best=best,
        best_above_mean=best - mean,
        validation=_mean([network.validation[metric] for network in networks if metric in network.validation]),
    )


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values and all(map(math.isfinite, values)) else None
