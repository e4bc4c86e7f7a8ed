"""The score that chooses a run's best epoch."""

import numpy as np

from ablation.data.labels import Truth
from ablation.scoring.detections import sweep
from ablation.scoring.f1 import intersection_f1
from ablation.scoring.frames import RawScores, medians_of, thresholds_of
from ablation.scoring.ragged import Flags, Floats
from ablation.scoring.reference import Reference
from ablation.scoring.settings import Decoding, Intersection


def selection_score(
    strong: RawScores, truth: Truth, weak: RawScores | None, tags: Flags | None, decoding: Decoding
) -> dict[str, float]:
    """Macro F1 of the weak clips' tags, macro intersection F1 of the strong clips, and their sum as `score`.

    A class that the labels lack is left out, and one that is never found counts as 0. NaN is never a detection.
    """
    threshold_K = thresholds_of(decoding, truth.classes)
    parts = {}
    if weak is not None and tags is not None and len(tags):
        parts["weak_f1"] = _tagging_f1(weak.clip_scores() > threshold_K, tags.astype(bool))
    parts["intersection_f1"] = _intersection_f1(strong, truth, decoding, threshold_K) if truth.clips else 0.0
    return {**parts, "score": sum(parts.values())}


def _tagging_f1(found_CK: Flags, tags_CK: Flags) -> float:
    tagged_K = tags_CK.any(axis=0)
    found_CK, tags_CK = found_CK[:, tagged_K], tags_CK[:, tagged_K]
    f1_K = 2 * (found_CK & tags_CK).sum(axis=0) / (found_CK.sum(axis=0) + tags_CK.sum(axis=0))
    return float(f1_K.sum() / max(len(f1_K), 1))


def _intersection_f1(raw: RawScores, truth: Truth, decoding: Decoding, threshold_K: Floats) -> float:
    reference, stitching = Reference(truth), raw.stitching(truth.durations)
    medians, once_C1 = medians_of(decoding, truth.classes), np.ones((len(truth.clips), 1))
    total = 0.0
    for label in reference.labels:
        # The threshold comes first, which turns the median filter into a majority vote with the same outcome.
        active_F = stitching.track(raw.masked(label, decoding) > threshold_K[label], medians[label])
        found = sweep(active_F, stitching.timeline, 1)
        total += intersection_f1(reference, label, found, Intersection())(once_C1).item()
    return total / max(len(reference.labels), 1)
