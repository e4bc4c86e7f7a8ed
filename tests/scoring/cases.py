"""Small labelled sets and networks for the scorer's tests."""

import numpy as np

from ablation.data.labels import Events, Truth
from ablation.scoring.frames import RawScores
from ablation.scoring.settings import Decoding, Evaluation

UNFILTERED = Evaluation(decoding=Decoding(weak_masking=False, median=1))


def events(*rows):
    """From rows of (clip, label, onset, offset)."""
    clip, label, onset, offset = np.array(rows, float).reshape(-1, 4).T
    return Events(clip.astype(np.int64), label.astype(np.int64), onset, offset)


def rows_of(table):
    return list(zip(*(column.tolist() for column in vars(table).values()), strict=True))


def labelled(table, clips=1, classes="ab", seconds=10.0):
    return Truth(tuple(f"{clip}.wav" for clip in range(clips)), tuple(classes), np.full(clips, seconds, float), table)


def network(frame_WTK, frame_samples=1, sample_rate=10):
    frame_WTK, windows = np.asarray(frame_WTK, np.float32), len(frame_WTK)
    starts = np.zeros(windows)
    return RawScores(frame_WTK, frame_WTK.max(axis=1), np.arange(windows), starts, frame_samples, sample_rate)


def grid_events(rng, clips, classes, steps=40, per_second=10, most=4):
    """Disjoint events, which may touch, on a grid so coarse that ratios often equal a criterion."""
    rows = []
    for clip, label in np.ndindex(clips, classes):
        edges = np.sort(rng.integers(steps + 1, size=2 * rng.integers(most + 1))) / per_second
        rows += [(clip, label, onset, offset) for onset, offset in edges.reshape(-1, 2) if offset > onset]
    return events(*rows)


def random_truth(rng, clips=12, classes=3, on_grid=True):
    """Clips of up to 4 s. Every class has an event, most clips lack some class, and some events pass the end."""
    table = grid_events(rng, clips - classes, classes, most=2)
    table = table.take((rng.random((clips, classes)) < 0.5)[table.clip, table.label])
    table = events(*rows_of(table), *((clips - 1 - label, label, 1.0, 2.0) for label in range(classes)))
    durations = rng.choice([4.0, 4.0, 3.55, 2.5], clips)
    if not on_grid:
        onset, offset = table.onset + rng.uniform(0, 0.04, len(table)), table.offset - rng.uniform(0, 0.04, len(table))
        table, durations = Events(table.clip, table.label, onset, offset), 4.0
    return labelled(table, clips, "abcdefghijklmnopqrstuvwxyz"[:classes], durations)


def random_network(rng, truth, noise=1.5, frames=40):
    """Frames of 0.1 s."""
    logit_WTK = rng.normal(-2, 1, (len(truth.clips), 1, len(truth.classes))).repeat(frames, axis=1)
    for clip, label, onset, offset in rows_of(truth.events):
        logit_WTK[clip, round(onset * 10) : round(offset * 10), label] += 4
    return network(1 / (1 + np.exp(-logit_WTK - rng.normal(0, noise, logit_WTK.shape))))
