"""psds_eval and sed_eval rescore one network, and must agree with our scorer."""

from dataclasses import replace

import numpy as np

from ablation.data.labels import Truth
from ablation.errors import AblationError
from ablation.scoring import official
from ablation.scoring.detections import levels, sweep
from ablation.scoring.evaluate import evaluate
from ablation.scoring.frames import RawScores, detect, medians_of, postprocess, thresholds_of
from ablation.scoring.psds import THRESHOLDS
from ablation.scoring.ragged import Floats, Ints
from ablation.scoring.reference import Reference
from ablation.scoring.scores import Scores
from ablation.scoring.settings import Evaluation
from ablation.scoring.tally import Tally

TOLERANCE = 1e-7
# psds_eval builds a curve for every pair of classes.
MOST_CLASSES = 16
# Seconds of one core, by the estimate in `_costs`. No clock decides, so a report is the same on every machine.
BUDGET = 10.0
OPENING_SECONDS = 60.0


def referee(raw: RawScores, truth: Truth, evaluation: Evaluation, scores: Scores) -> tuple[str, ...]:
    """Check `scores`, which `evaluate` gave for these arguments, and say what was and was not checked.

    Where the official tools would take too long, they and our scorer both rescore a part of the clips and classes.
    """
    notes = _referee_what_fits(raw, truth, evaluation, scores)
    if not notes and truth.durations.max() > OPENING_SECONDS:
        notes = _referee_what_fits(raw, _openings(truth), evaluation, None)
        if notes:
            notes.append(f"The clips are too long for those tools, which saw only their first {OPENING_SECONDS:g} s.")
    if not notes:
        return ("Nothing was refereed: the clips hold too many events for psds_eval and sed_eval to rescore in time.",)
    if scores.left_out:
        notes.append(f"Classes without reference events are in no metric: {', '.join(scores.left_out)}.")
    if "psds1_exact" in scores.overall:
        notes.append("Exact PSDS was not refereed: psds_eval takes only a list of thresholds.")
    return tuple(notes)


def _referee_what_fits(raw: RawScores, truth: Truth, evaluation: Evaluation, scores: Scores | None) -> list[str]:
    reference = Reference(truth)
    commonest = np.argsort(-np.bincount(reference.events.label), kind="stable")
    labels = np.sort(commonest[: min(len(reference.labels), MOST_CLASSES)])
    clips = _affordable(_costs(raw, reference, labels, evaluation))
    part = _take(truth, reference, clips, labels)
    if not len(part.events):
        return []
    whole = len(clips) == len(truth.clips) and len(labels) == len(reference.labels)
    raw = raw.take(clips, labels)
    if scores is None or not whole:
        scores = evaluate(raw, part, evaluation, exact=False)
    notes = _compare(raw, part, evaluation, scores)
    if not whole:
        notes.append(
            f"That was on {len(clips)} of {len(truth.clips)} clips and {len(np.unique(part.events.label))} of "
            f"{len(reference.labels)} classes. The rest was not refereed, as the official tools would take too long."
        )
    return notes


def _compare(raw: RawScores, truth: Truth, evaluation: Evaluation, scores: Scores) -> list[str]:
    metrics, events, durations = evaluation.metrics, truth.events, truth.durations
    names = [truth.classes[label] for label in np.unique(events.label)]
    frames = postprocess(raw, durations, truth.classes, evaluation.decoding)
    table = detect(frames, thresholds_of(evaluation.decoding, truth.classes))
    collar_K, segment_K = official.collar_and_segment_f1(table, events, metrics)
    intersection_K = official.intersection_f1(table, events, durations, metrics.intersection)
    results = {
        "collar_f1": (collar_K.mean(), collar_K),
        "segment_f1": (segment_K.mean(), segment_K),
        "intersection_f1": (intersection_K.mean(), intersection_K),
    }
    if len(names) > 1:
        tables = [detect(frames, threshold) for threshold in THRESHOLDS]
        for name, scenario in metrics.scenarios.items():
            results[name] = official.psds(tables, events, durations, scenario)

    for metric, (overall, by_class) in results.items():
        values = [(f'class "{name}"', scores.by_class[metric][name]) for name in names]
        for (what, ours), theirs in zip(
            [*values, ("all classes", scores.overall[metric])], [*by_class, overall], strict=True
        ):
            if not abs(ours - theirs) <= TOLERANCE:
                tool = "sed_eval" if metric in ("collar_f1", "segment_f1") else "psds_eval"
                raise AblationError(
                    f"Our scorer gives {metric} {ours:.9f} for {what}, but {tool} gives {theirs:.9f}. "
                    "Do not use these scores, and please report this as a fault of ablation."
                )

    notes = [
        f"psds_eval ({'PSDS1, PSDS2 and ' if len(names) > 1 else ''}intersection F1) and sed_eval (collar and "
        "segment F1) rescored one network on the merged truth, and agree with our scorer for every class."
    ]
    if len(names) == 1:
        notes.append("PSDS was not refereed: with a single class psds_eval always gives 0.")
    if not (collar_K.all() and intersection_K.all() and segment_K.all()):
        notes.append("A class without a true positive counts as an F1 of 0, where those tools may leave it out.")
    if not len(table):
        notes.append("That network detects nothing at its threshold, so agreement on its F1 scores shows little.")
    return notes


def _costs(raw: RawScores, reference: Reference, labels: Ints, evaluation: Evaluation) -> Floats:
    """About how many seconds each clip costs. Both tools look at every pair of events in a clip."""
    clips, points = len(reference.durations), len(THRESHOLDS)
    stitching, decoding = raw.stitching(reference.durations), evaluation.decoding
    medians, thresholds = medians_of(decoding, reference.classes), thresholds_of(decoding, reference.classes)
    found_CP, decoded_C = np.zeros((clips, points)), np.zeros(clips)
    for label in labels:
        score_F = stitching.track(raw.masked(label, decoding), medians[label])
        found = sweep(levels(score_F, THRESHOLDS), stitching.timeline, points)
        start = found.clip * points
        spans = Tally(np.zeros_like(start), start + found.first, start + found.stop, clips * points)
        found_CP += spans.total(np.ones((1, 1))).reshape(clips, points)
        decoded_C += np.bincount(sweep(score_F > thresholds[label], stitching.timeline, 1).clip, minlength=clips)
    true_C = np.bincount(reference.events.clip[np.isin(reference.events.label, labels)], minlength=clips)
    frames_C, segments_C = np.diff(stitching.timeline.bounds), reference.durations / evaluation.metrics.segment.seconds
    psds_C = (8e-6 * found_CP + 4e-7 * found_CP * (found_CP + true_C[:, None])).sum(axis=1) + 4e-7 * true_C**2
    f1_C = 8e-5 * (decoded_C + true_C) + 8e-6 * decoded_C * true_C + 4e-7 * decoded_C**2 + 2e-5 * segments_C
    # The pairs of the busiest threshold are all in memory at once, so they are priced above their time.
    memory_C = 4e-6 * np.maximum(found_CP.max(axis=1) - 30, 0) ** 2
    return np.asarray(5e-4 + psds_C + f1_C + memory_C + 2e-7 * frames_C * len(labels))


def _affordable(cost_C: Floats) -> Ints:
    """As many clips as the budget allows, drawn from all over the set."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(cost_C <= BUDGET))
    return np.sort(order[np.cumsum(cost_C[order]) <= BUDGET])


def _openings(truth: Truth) -> Truth:
    """Every clip cut short. Windows past a clip's end yield no frames."""
    events = truth.events.take(truth.events.onset < OPENING_SECONDS)
    events = replace(events, offset=np.minimum(events.offset, OPENING_SECONDS))
    return replace(truth, durations=np.minimum(truth.durations, OPENING_SECONDS), events=events)


def _take(truth: Truth, reference: Reference, clips: Ints, labels: Ints) -> Truth:
    """The merged truth of some clips and classes, both given in ascending order."""
    events = reference.events.take(np.isin(reference.events.clip, clips) & np.isin(reference.events.label, labels))
    return Truth(
        tuple(truth.clips[clip] for clip in clips),
        tuple(truth.classes[label] for label in labels),
        truth.durations[clips],
        replace(events, clip=np.searchsorted(clips, events.clip), label=np.searchsorted(labels, events.label)),
    )
