"""A few test clips with their truth and detections, for the reader to see what the scores mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from ablation.analysis.evidence import Example
from ablation.analysis.scores import Scoring
from ablation.data.audio import read_audio
from ablation.data.features import linear_mel
from ablation.data.labels import Events
from ablation.data.part import Part
from ablation.data.settings import Features
from ablation.scoring.frames import detect, postprocess, thresholds_of

CLIPS = 3
LONGEST_SECONDS = 60.0
WIDEST_FRAMES = 2000


def listed(events: Events, classes: Sequence[str]) -> tuple[tuple[str, float, float], ...]:
    return tuple(
        zip((classes[label] for label in events.label), events.onset.tolist(), events.offset.tolist(), strict=True)
    )


def spectrogram(samples: np.ndarray, features: Features) -> np.ndarray:
    """Decibels [frames, mels] for a picture. A long recording is shown by evenly spaced frames."""
    coarse = features.model_copy(update={"hop": max(features.hop, len(samples) // WIDEST_FRAMES)})
    padded = np.pad(samples, (0, max(0, features.n_fft - len(samples))))
    decibels_TF: np.ndarray = 20 * np.log10(np.maximum(linear_mel(padded[None], coarse)[0], 1e-5))
    return decibels_TF


def choose_examples(test: Part, features: Features, scorings: Mapping[str, Scoring]) -> tuple[Example, ...]:
    """The first clips with two or three classes. The labels choose them, never a network's success."""
    events = test.events
    assert events is not None, "test clips have strong labels"
    classes_C = np.bincount(np.unique(np.c_[events.clip, events.label], axis=0)[:, 0], minlength=len(test))
    order = np.argsort(np.abs(classes_C - 2.5), kind="stable")
    clips = order[test.durations[order] <= LONGEST_SECONDS][:CLIPS]
    if not len(clips):
        return ()

    found = {}
    for name, scoring in scorings.items():
        decoding, raw = scoring.evaluation.decoding, scoring.raw().take(clips, np.arange(len(test.classes)))
        frames = postprocess(raw, test.durations[clips], test.classes, decoding)
        found[name] = detect(frames, thresholds_of(decoding, test.classes))
    return tuple(
        Example(
            clip=test.clips[clip],
            seconds=float(test.durations[clip]),
            decibels_TF=spectrogram(read_audio(test.paths[clip], features.sample_rate), features),
            truth=listed(events.take(events.clip == clip), test.classes),
            detections={name: listed(own.take(own.clip == index), test.classes) for name, own in found.items()},
        )
        for index, clip in enumerate(clips)
    )
