"""Choose each class's median filter and threshold from stored validation scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ablation.data.labels import Truth
from ablation.errors import InputError, suggest
from ablation.scoring.detections import Detections, levels, sweep
from ablation.scoring.f1 import F1, collar_f1, intersection_f1, segment_f1
from ablation.scoring.frames import RawScores, medians_of, thresholds_of
from ablation.scoring.intersection import Overlaps
from ablation.scoring.psds import THRESHOLDS, Staircase, class_curves, psd_roc
from ablation.scoring.ragged import Floats
from ablation.scoring.reference import Reference
from ablation.scoring.settings import METRIC_NAMES, Decoding, Evaluation, Metrics, Scenario
from ablation.scoring.tally import Weighting
from ablation.scoring.timeline import Stitching

LENGTHS = (1, 3, 5, 7, 11, 17, 25, 35, 49, 67, 95)
# Networks are used until they hold this many frame scores: four of them on DESED's validation clips.
MOST_SCORES = 16_000_000
ROUNDS = 3
# Climbing takes time as the square of the classes, so beyond this each class takes its own best.
MOST_COUPLED_CLASSES = 30
# A setting gives way only to a better one, not to a rounding error.
LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class _Option:
    """One class with one filter length."""

    length: int
    threshold: float
    """The best at this length."""
    f1: float
    """The F1 score being tuned, at that threshold, as a mean over the networks."""
    curves: list[Staircase]
    """The class's curve for each network, when PSDS is being tuned."""


def tune_decoding(raws: Sequence[RawScores], truth: Truth, evaluation: Evaluation, metric: str) -> Decoding:
    """The lengths and thresholds with the best mean `metric` over the networks.

    The search starts from `evaluation.decoding`, and a class without reference events keeps its settings.
    An exact PSDS is tuned through its 50-threshold kind.
    """
    if metric not in METRIC_NAMES:
        raise InputError(f'Post-processing cannot be tuned for "{metric}". {suggest(metric, METRIC_NAMES)}')
    if not raws:
        raise InputError("Post-processing is tuned on finished runs, and there are none. Run the study first.")
    networks = [(raw, raw.stitching(truth.durations)) for raw in _spread(raws)]
    for raw, _ in networks:
        raw.check(truth.classes)
    reference, metric = Reference(truth), metric.removesuffix("_exact")
    plain, decoding = Weighting.plain(reference), evaluation.decoding
    longest = max(int(np.diff(stitching.timeline.bounds).max()) for _, stitching in networks)
    options = []
    for label in reference.labels:
        current = medians_of(decoding, truth.classes)[label]
        lengths = _nearest_first([current, *(length for length in LENGTHS if length <= longest)], current)
        options.append([_try(networks, reference, plain, label, int(size), evaluation, metric) for size in lengths])
    if scenario := evaluation.metrics.scenarios.get(metric):
        chosen = _climb(options, plain, scenario)
    else:
        chosen = [own[_first_best([option.f1 for option in own])] for own in options]
    by_name = {truth.classes[label]: option for label, option in zip(reference.labels, chosen, strict=True)}
    medians = decoding.class_medians | {name: option.length for name, option in by_name.items()}
    thresholds = decoding.class_thresholds | {name: option.threshold for name, option in by_name.items()}
    return decoding.model_copy(update={"class_medians": medians, "class_thresholds": thresholds})


def _spread(raws: Sequence[RawScores]) -> list[RawScores]:
    """As many networks as the limit allows, from all over the list."""
    count = min(len(raws), max(MOST_SCORES // raws[0].frame_WTK.size, 2))
    return [raws[index] for index in np.linspace(0, len(raws) - 1, count).round().astype(int)]


def _try(
    networks: Sequence[tuple[RawScores, Stitching]],
    reference: Reference,
    plain: Weighting,
    label: int,
    length: int,
    evaluation: Evaluation,
    metric: str,
) -> _Option:
    metrics, decoding = evaluation.metrics, evaluation.decoding
    current = thresholds_of(decoding, reference.classes)[label]
    thresholds = np.union1d(THRESHOLDS, current)
    curves, f1_P = [], np.zeros(len(thresholds))
    for raw, stitching in networks:
        # Levels commute with the median, and most clips have one level throughout and so need no filter.
        level_F = stitching.track(levels(raw.masked(label, decoding), thresholds), length)
        found = sweep(level_F, stitching.timeline, len(thresholds))
        f1_P += _f1(metric, reference, label, found, metrics)(plain.clip_CR)[:, 0] / len(networks)
        if scenario := metrics.scenarios.get(metric):
            found = found.at(np.isin(thresholds, THRESHOLDS))
            curves += class_curves(Overlaps(reference, label, found), scenario, [plain])
    order = np.searchsorted(thresholds, _nearest_first(thresholds.tolist(), current))
    point = order[_first_best(f1_P[order].tolist())]
    return _Option(length, float(thresholds[point]), float(f1_P[point]), curves)


def _f1(metric: str, reference: Reference, label: int, found: Detections, metrics: Metrics) -> F1:
    """The score that chooses a threshold. PSDS needs none, and leaves the choice to collar F1."""
    if metric == "intersection_f1":
        return intersection_f1(reference, label, found, metrics.intersection)
    if metric == "segment_f1":
        return segment_f1(reference, label, found, metrics.segment)
    return collar_f1(reference, label, found, metrics.collar)


def _climb(options: Sequence[Sequence[_Option]], plain: Weighting, scenario: Scenario) -> list[_Option]:
    """PSDS couples the classes through their deviation, so improve one class at a time while the score rises."""

    def value(chosen: Sequence[_Option]) -> float:
        networks = zip(*(option.curves for option in chosen), strict=True)
        return float(np.mean([psd_roc(curves, plain.present_KR, scenario.alpha_st).area() for curves in networks]))

    def own_area(option: _Option) -> float:
        return float(np.mean([curve.area() for curve in option.curves]))

    # A score floored at 0 shows no way up, so start from each class's own best, unless the given lengths beat that.
    starts = [[own[_first_best(list(map(own_area, own)))] for own in options], [own[0] for own in options]]
    chosen = starts[_first_best(list(map(value, starts)))]
    for _ in range(ROUNDS if len(options) <= MOST_COUPLED_CLASSES else 0):
        moved = False
        for index, own in enumerate(options):
            trials = [chosen, *([*chosen[:index], option, *chosen[index + 1 :]] for option in own)]
            best = _first_best(list(map(value, trials)))
            chosen, moved = trials[best], moved or best > 0
        if not moved:
            break
    return chosen


def _nearest_first(values: Sequence[float], centre: float) -> Floats:
    return np.array(sorted(set(values), key=lambda value: (abs(value - centre), value)))


def _first_best(values: Sequence[float]) -> int:
    return int(np.argmax(np.array(values) >= max(values) - LEAST_GAIN))
