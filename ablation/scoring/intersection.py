"""True positives, false positives and cross-triggers by the intersection criteria, as psds_eval counts them."""

from dataclasses import dataclass

import numpy as np

from ablation.scoring.detections import Detections
from ablation.scoring.ragged import Flags, Floats, Ints, expand
from ablation.scoring.reference import Reference
from ablation.scoring.tally import Tally

# A sum this close to a criterion is redone with psds_eval's own roundings. The margin itself decides nothing.
NEAR_TIE = 1e-8


@dataclass(frozen=True)
class Outcomes:
    true_positives: Tally
    false_positives: Tally
    events_C: Floats
    """The reference events of the class in each clip."""


class Overlaps:
    """One class's detections against its reference events, ready for any criteria.

    At each operating point the detections must be disjoint, and those of a clip in order of time.
    """

    def __init__(self, reference: Reference, label: int, detections: Detections) -> None:
        self._reference, self._label, self._detections = reference, label, detections
        cell = reference.cells_of(label)[detections.clip]
        near = np.flatnonzero(cell >= 0)
        pair, self._event, seconds = reference.overlaps(cell[near], detections.onset[near], detections.offset[near])
        self._detection = near[pair]
        self._length = detections.offset - detections.onset
        self._precision = seconds / self._length[self._detection]
        self._coverage = seconds / (reference.events.offset - reference.events.onset)[self._event]
        self._inside = (detections.onset < reference.durations[detections.clip]) & (detections.offset > 0)

    def outcomes(self, dtc: float, gtc: float) -> Outcomes:
        found, relevant = self._detections, self._relevant(dtc)
        false = np.flatnonzero(~relevant & self._inside)
        return Outcomes(
            self._covered(np.flatnonzero(relevant[self._detection]), gtc),
            Tally(found.clip[false], found.first[false], found.stop[false], found.points),
            self._reference.events_per_clip(self._label),
        )

    def cross_triggers(self, dtc: float, cttc: float) -> Tally:
        """Counted per cell of the other class."""
        found, reference = self._detections, self._reference
        false = np.flatnonzero(~self._relevant(dtc))
        clip = found.clip[false]
        owner, cell = expand(reference.clip_cells[clip], reference.clip_cells[clip + 1])
        other = np.flatnonzero(reference.cell_label[cell] != self._label)
        detection, cell = false[owner[other]], cell[other]
        pair, _, seconds = reference.overlaps(cell, found.onset[detection], found.offset[detection])
        triggered = np.flatnonzero(_reaches(pair, seconds / self._length[detection[pair]], len(cell), cttc))
        detection = detection[triggered]
        return Tally(cell[triggered], found.first[detection], found.stop[detection], found.points)

    def _relevant(self, dtc: float) -> Flags:
        return _reaches(self._detection, self._precision, len(self._length), dtc)

    def _covered(self, pairs: Ints, gtc: float) -> Tally:
        """Follow each event's coverage along the operating points, where it changes only as detections come and go."""
        found = self._detections
        event, detection, coverage = self._event[pairs], self._detection[pairs], self._coverage[pairs]
        stride = found.points + 1
        comes, goes = event * stride + found.first[detection], event * stride + found.stop[detection]
        changes, change = np.unique(np.concatenate([comes, goes]), return_inverse=True)
        # An event's changes add up to nothing, so one running sum serves all events.
        total = np.cumsum(np.bincount(change, np.concatenate([coverage, -coverage]), len(changes)))
        covered = total >= gtc
        if len(ties := np.flatnonzero(np.abs(total - gtc) < NEAR_TIE)):
            pair, tie = expand(np.searchsorted(changes[ties], comes), np.searchsorted(changes[ties], goes))
            covered[ties] = _reaches(tie, coverage[pair], len(ties), gtc)
        steps = np.flatnonzero(covered)
        event, first = np.divmod(changes[steps], stride)
        return Tally(self._reference.events.clip[event], first, changes[steps + 1] % stride, found.points)


def _reaches(group: Ints, share: Floats, groups: int, criterion: float) -> Flags:
    """Whether each group's shares, added in the order given, come to the criterion."""
    total = np.bincount(group, share, groups)
    reaches = total >= criterion
    tied = np.flatnonzero(np.abs(total[group] - criterion) < NEAR_TIE)
    if len(tied):
        tied = tied[np.argsort(group[tied], kind="stable")]
        ties, first, count = np.unique(group[tied], return_index=True, return_counts=True)
        reaches[ties] = _compensated_sums(share[tied], first, count) >= criterion
    return reaches


def _compensated_sums(terms: Floats, first: Ints, count: Ints) -> Floats:
    """Kahan's summation, which pandas uses for a group's sum. Its last bit settles a tie in psds_eval."""
    total, lost = np.zeros(len(first)), np.zeros(len(first))
    for position in range(count.max()):
        going = np.flatnonzero(count > position)
        term = terms[first[going] + position] - lost[going]
        grown = total[going] + term
        lost[going] = grown - total[going] - term
        total[going] = grown
    return total
