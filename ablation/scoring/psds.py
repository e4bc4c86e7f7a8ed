"""The polyphonic sound detection score: from operating points to each class's curve, and from those to the area."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.scoring.intersection import Overlaps
from ablation.scoring.ragged import Flags, Floats
from ablation.scoring.reference import Reference
from ablation.scoring.settings import Scenario
from ablation.scoring.tally import Weighting, ratio
from ablation.scoring.timeline import Timeline

THRESHOLDS = np.arange(1, 100, 2) / 100
ROC_POINTS = 101


@dataclass(frozen=True)
class Staircase:
    """Per weighting, a curve that is 0 until `rate_RS[r, 0]` and has `height_RS[r, s]` from `rate_RS[r, s]` on."""

    rate_RS: Floats
    height_RS: Floats
    limit: float

    def area(self) -> Floats:
        """The mean height up to the limit, per weighting."""
        return np.asarray((np.diff(self.rate_RS, append=self.limit) * self.height_RS).sum(axis=1) / self.limit)

    def sampled(self) -> Floats:
        """The first weighting's curve at equal steps from 0 to the limit."""
        passed = np.searchsorted(self.rate_RS[0], np.linspace(0, self.limit, ROC_POINTS), side="right")
        return np.append(0.0, self.height_RS[0])[passed]


def class_curves(overlaps: Overlaps, scenario: Scenario, weightings: Sequence[Weighting]) -> list[Staircase]:
    """One class's true-positive ratio against its effective false-positive rate, under each weighting."""
    outcomes = overlaps.outcomes(scenario.dtc, scenario.gtc)
    cross_triggers = overlaps.cross_triggers(scenario.dtc, scenario.cttc) if scenario.alpha_ct else None
    curves = []
    for weighting in weightings:
        clip_CR = weighting.clip_CR
        rate_PR = outcomes.false_positives.total(clip_CR) / weighting.hours_R
        if cross_triggers is not None:
            cross_PR = cross_triggers.total(weighting.cross_trigger_LR)
            # Where every cross-trigger has come and gone, a running sum leaves a trace and not 0.
            rate_PR += scenario.alpha_ct * np.where(cross_PR > 1e-9, cross_PR, 0)
        height_PR = ratio(outcomes.true_positives.total(clip_CR), outcomes.events_C @ clip_CR)
        curves.append(_staircase(rate_PR.T, height_PR.T, scenario.max_efpr))
    return curves


def _staircase(rate_RP: Floats, height_RP: Floats, limit: float) -> Staircase:
    order = np.argsort(rate_RP)
    rate_RP = np.take_along_axis(rate_RP, order, axis=1)
    height_RP = np.maximum.accumulate(np.take_along_axis(height_RP, order, axis=1) * (rate_RP <= limit), axis=1)
    rises = (np.diff(height_RP, prepend=0) > 0).any(axis=0)
    return Staircase(np.minimum(rate_RP[:, rises], limit), height_RP[:, rises], limit)


def psd_roc(curves: Sequence[Staircase], present_KR: Flags, alpha_st: float) -> Staircase:
    """The mean of the classes' curves less `alpha_st` standard deviations, over the classes that are present."""
    rate_RS = np.concatenate([curve.rate_RS for curve in curves], axis=1)
    order = np.argsort(rate_RS, kind="stable")
    classes_R1 = np.maximum(present_KR.sum(axis=0), 1)[:, None]

    def moment(power: int) -> NDArray[Any]:
        # Extended precision, since the variance is a difference of these and its root magnifies what is lost.
        rises = [np.diff(curve.height_RS.astype(np.longdouble) ** power, prepend=0) for curve in curves]
        return np.asarray(np.take_along_axis(np.concatenate(rises, axis=1), order, axis=1).cumsum(axis=1) / classes_R1)

    mean_RS = moment(1)
    variance_RS = (moment(2) - mean_RS**2).astype(np.float64)
    deviation_RS = np.sqrt(np.where(variance_RS > 1e-15, variance_RS, 0))
    height_RS = np.maximum(mean_RS.astype(np.float64) - alpha_st * deviation_RS, 0)
    return Staircase(np.take_along_axis(rate_RS, order, axis=1), height_RS, curves[0].limit)


def lowest_useful_threshold(
    score_F: NDArray[Any], timeline: Timeline, reference: Reference, label: int, max_efpr: float
) -> float:
    """Below this threshold the false-positive rate is certain to exceed `max_efpr`, so no curve needs it.

    A clip without the class has a false positive at every threshold below its highest score.
    """
    allowed = int(max_efpr * reference.durations.sum() / 3600) + 1
    # Frames that start after their clip's end yield no false positive.
    heard_C = timeline.onset_F[timeline.bounds[1:] - 1] < reference.durations
    peaks = np.maximum.reduceat(score_F, timeline.bounds[:-1])[heard_C & (reference.cells_of(label) < 0)]
    return float(np.sort(peaks)[-allowed - 1]) if len(peaks) > allowed else -np.inf
