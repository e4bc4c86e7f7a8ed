"""Every metric of a network, of frame scores or of event tables. Classes are taken one at a time, to bound memory."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.data.labels import Events, Truth
from ablation.errors import InputError
from ablation.scoring.detections import Detections, levels, sweep, sweep_every_threshold
from ablation.scoring.f1 import collar_f1, intersection_f1, segment_f1
from ablation.scoring.frames import FrameScores, RawScores, medians_of, thresholds_of
from ablation.scoring.intersection import Overlaps
from ablation.scoring.psds import THRESHOLDS, Staircase, class_curves, lowest_useful_threshold, psd_roc
from ablation.scoring.ragged import Floats
from ablation.scoring.reference import Reference
from ablation.scoring.scores import Scores
from ablation.scoring.settings import METRIC_NAMES, Evaluation, Metrics
from ablation.scoring.tally import Weighting, bootstrap_weights, ratio
from ablation.scoring.timeline import Timeline

__all__ = ["Scores", "evaluate", "evaluate_frames", "evaluate_table", "evaluate_tables"]


def evaluate(raw: RawScores, truth: Truth, evaluation: Evaluation, *, resamples: int = 0, exact: bool = True) -> Scores:
    """Post-process and score a network. It shares no state, so threads and processes may call it at once."""
    raw.check(truth.classes)
    sheet = _Sheet(truth, evaluation.metrics, resamples)
    decoding, stitching = evaluation.decoding, raw.stitching(truth.durations)
    medians, thresholds = medians_of(decoding, truth.classes), thresholds_of(decoding, truth.classes)
    for label in sheet.reference.labels:
        score_F = stitching.track(raw.masked(label, decoding), medians[label])
        sheet.add_track(label, score_F, stitching.timeline, thresholds[label], exact)
    return sheet.scores()


def evaluate_frames(frames: FrameScores, truth: Truth, metrics: Metrics, threshold: float = 0.5) -> Scores:
    """Score frame scores as they are. Their clips and classes are those of the truth, in its order."""
    sheet = _Sheet(truth, metrics)
    for label in sheet.reference.labels:
        sheet.add_track(label, frames.score_KF[label], frames.timeline, threshold, exact=True)
    return sheet.scores()


def evaluate_table(table: Events, truth: Truth, metrics: Metrics) -> Scores:
    """The three F1 scores of one table of detections."""
    sheet = _Sheet(truth, metrics)
    for label in sheet.reference.labels:
        rows = table.take(table.label == label)
        disjoint = Detections.merged(np.zeros_like(rows.clip), rows.clip, rows.onset, rows.offset, 1)
        sheet.add_f1(label, Detections.listed(rows.clip, rows.onset, rows.offset), disjoint)
    return sheet.scores()


def evaluate_tables(tables: Sequence[Events], truth: Truth, metrics: Metrics) -> Scores:
    """PSDS from one table of detections per operating point, in any order."""
    sheet = _Sheet(truth, metrics)
    point = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    columns = zip(*((table.clip, table.label, table.onset, table.offset) for table in tables), strict=True)
    clip, labels, onset, offset = map(np.concatenate, columns)
    for label in sheet.reference.labels:
        own = np.flatnonzero(labels == label)
        sheet.add_curves(label, Detections.merged(point[own], clip[own], onset[own], offset[own], len(tables)))
    return sheet.scores()


class _Sheet:
    """Collects each class's results, under the plain weighting of the clips and then under the resampled one."""

    def __init__(self, truth: Truth, metrics: Metrics, resamples: int = 0) -> None:
        self.reference, self._metrics = Reference(truth), metrics
        if not self.reference.labels:
            raise InputError("The labels hold no event of any length, so there is nothing to score against.")
        self._weightings = [Weighting.plain(self.reference)]
        if resamples:
            self._weightings.append(Weighting(self.reference, bootstrap_weights(len(truth.clips), resamples)))
        self._curves: dict[str, list[list[Staircase]]] = defaultdict(list)
        self._f1: dict[str, list[list[Floats]]] = defaultdict(list)

    def add_track(self, label: int, score_F: NDArray[Any], timeline: Timeline, threshold: float, exact: bool) -> None:
        found = sweep(score_F > np.float64(threshold), timeline, 1)
        self.add_f1(label, found, found)
        self.add_curves(label, sweep(levels(score_F, THRESHOLDS), timeline, len(THRESHOLDS)))
        if exact:
            max_efpr = max(scenario.max_efpr for scenario in self._metrics.scenarios.values())
            floor = lowest_useful_threshold(score_F, timeline, self.reference, label, max_efpr)
            self.add_curves(label, sweep_every_threshold(score_F, timeline, floor), exact=True)

    def add_curves(self, label: int, found: Detections, *, exact: bool = False) -> None:
        overlaps = Overlaps(self.reference, label, found)
        suffix, weightings = ("_exact", self._weightings[:1]) if exact else ("", self._weightings)
        for name, scenario in self._metrics.scenarios.items():
            self._curves[name + suffix].append(class_curves(overlaps, scenario, weightings))

    def add_f1(self, label: int, listed: Detections, disjoint: Detections) -> None:
        """sed_eval takes any rows as they are, while the intersection criteria are defined for disjoint ones."""
        for name, f1 in (
            ("collar_f1", collar_f1(self.reference, label, listed, self._metrics.collar)),
            ("intersection_f1", intersection_f1(self.reference, label, disjoint, self._metrics.intersection)),
            ("segment_f1", segment_f1(self.reference, label, listed, self._metrics.segment)),
        ):
            self._f1[name].append([f1(weighting.clip_CR)[0] for weighting in self._weightings])

    def scores(self) -> Scores:
        values: dict[str, list[Floats]] = defaultdict(list)
        by_class, roc = {}, {}
        for name, classes in self._curves.items():
            alpha_st = self._metrics.scenarios[name.removesuffix("_exact")].alpha_st
            by_class[name] = [curves[0].area()[0] for curves in classes]
            for weighting, curves in zip(self._weightings, zip(*classes, strict=True), strict=False):
                curve = psd_roc(curves, weighting.present_KR, alpha_st)
                values[name].append(curve.area())
                if name in self._metrics.scenarios and name not in roc:
                    roc[name] = curve.sampled()
        for name, rows in self._f1.items():
            by_class[name] = [row[0][0] for row in rows]
            for weighting, f1_KR in zip(self._weightings, zip(*rows, strict=True), strict=True):
                values[name].append(ratio(np.sum(f1_KR, axis=0), weighting.present_KR.sum(axis=0)))
        names = [name for name in METRIC_NAMES if name in values]
        scored = [self.reference.classes[label] for label in self.reference.labels]
        return Scores(
            overall={name: float(values[name][0][0]) for name in names},
            by_class={name: dict(zip(scored, map(float, by_class[name]), strict=True)) for name in names},
            resampled={name: values[name][1] for name in names if len(values[name]) > 1},
            roc=roc,
            left_out=self.reference.left_out,
        )
