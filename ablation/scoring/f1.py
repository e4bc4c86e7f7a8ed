"""One class's collar, intersection and segment F1, as [operating points, weightings of the clips]."""

from collections.abc import Callable

import numpy as np

from ablation.scoring.detections import Detections
from ablation.scoring.intersection import Overlaps
from ablation.scoring.ragged import Flags, Floats, Ints, expand, merge
from ablation.scoring.reference import Reference
from ablation.scoring.settings import Collar, Intersection, Segment
from ablation.scoring.tally import Tally, ratio

F1 = Callable[[Floats], Floats]
"""Counting is done once. What remains is a function of the clips' weights."""


def intersection_f1(reference: Reference, label: int, found: Detections, criteria: Intersection) -> F1:
    outcomes = Overlaps(reference, label, found).outcomes(criteria.dtc, criteria.gtc)

    def f1(clip_CR: Floats) -> Floats:
        hits_PR = outcomes.true_positives.total(clip_CR)
        return ratio(2 * hits_PR, hits_PR + outcomes.false_positives.total(clip_CR) + outcomes.events_C @ clip_CR)

    return f1


def collar_f1(reference: Reference, label: int, found: Detections, collar: Collar) -> F1:
    # The search is wider than the collar, so that only sed_eval's own comparison decides at its edge.
    reach = collar.seconds * 1.01 + 1e-6
    cell = reference.cells_of(label)[found.clip]
    detection, event = reference.starting(cell, found.onset - reach, found.onset + reach)
    onset, offset = reference.events.onset[event], reference.events.offset[event]
    fits = np.abs(onset - found.onset[detection]) <= collar.seconds
    fits &= np.abs(offset - found.offset[detection]) <= np.maximum(collar.seconds, collar.share * (offset - onset))
    detection, event = detection[fits], event[fits]
    pair, point = expand(found.first[detection], found.stop[detection])
    matched = _largest_matching(detection[pair] * found.points + point, event[pair] * found.points + point)
    hits = Tally(found.clip[detection[pair[matched]]], point[matched], point[matched] + 1, found.points)
    detected = Tally(found.clip, found.first, found.stop, found.points)
    events_C = reference.events_per_clip(label)
    return lambda clip_CR: ratio(2 * hits.total(clip_CR), detected.total(clip_CR) + events_C @ clip_CR)


def segment_f1(reference: Reference, label: int, found: Detections, segment: Segment) -> F1:
    clips, true = len(reference.durations), reference.events.take(reference.events.label == label)

    def active_PC(*sides: Detections) -> Floats:
        """How many segments of each clip any of the sides touches."""
        rows = []
        for side in sides:
            row, point = expand(side.first, side.stop)
            rows.append((point * clips + side.clip[row], side.onset[row], side.offset[row]))
        group, onset, offset = map(np.concatenate, zip(*rows, strict=True))
        group, first, stop = merge(group, np.floor(onset / segment.seconds), np.ceil(offset / segment.seconds))
        return np.bincount(group, stop - first, found.points * clips).astype(np.float64).reshape(found.points, clips)

    first, stop = np.zeros_like(true.clip), np.full_like(true.clip, found.points)
    always = Detections(true.clip, true.onset, true.offset, first, stop, found.points)
    sum_PC = active_PC(always) + active_PC(found)
    both_PC = sum_PC - active_PC(always, found)
    return lambda clip_CR: ratio(2 * both_PC @ clip_CR, sum_PC @ clip_CR)


def _largest_matching(left: Ints, right: Ints) -> Flags:
    """Choose as many edges as can be, of which no two share an end."""
    lefts, left = np.unique(left, return_inverse=True)
    rights, right = np.unique(right, return_inverse=True)
    if len(lefts) == len(rights) == len(left):
        return np.ones(len(left), bool)
    from scipy.sparse import csgraph, csr_array

    graph = csr_array((np.ones(len(left), bool), (left.astype(np.int32), right.astype(np.int32))))
    return np.asarray(csgraph.maximum_bipartite_matching(graph, perm_type="column")[left] == right)
