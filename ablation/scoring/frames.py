"""A network's scores per frame, before and after post-processing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.data.labels import Events
from ablation.errors import AblationError
from ablation.files import atomic
from ablation.scoring.detections import sweep
from ablation.scoring.ragged import Floats, Ints, expand
from ablation.scoring.settings import Decoding
from ablation.scoring.timeline import Stitching, Timeline


@dataclass(frozen=True)
class RawScores:
    """What a network gives for the windows of some clips. A clip's windows are consecutive and in order of time."""

    frame_WTK: NDArray[np.float32]
    clip_WK: NDArray[np.float32]
    window_clip: Ints
    window_start: Floats
    """In seconds from the start of the clip."""
    frame_samples: int
    sample_rate: int

    def save(self, path: Path) -> None:
        with atomic(path) as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "RawScores":
        with np.load(path, allow_pickle=False) as stored:
            arrays = [stored[name] for name in ("frame_WTK", "clip_WK", "window_clip", "window_start")]
            frame_WTK, clip_WK, window_clip, window_start = arrays
            return cls(
                frame_WTK, clip_WK, window_clip, window_start, int(stored["frame_samples"]), int(stored["sample_rate"])
            )

    @classmethod
    def mean(cls, members: Sequence["RawScores"]) -> "RawScores":
        """An ensemble: the mean of its members' scores, before any post-processing."""
        first = members[0]
        frame_WTK, clip_WK = np.zeros(first.frame_WTK.shape), np.zeros(first.clip_WK.shape)
        for member in members:
            if not (
                member.frame_WTK.shape == first.frame_WTK.shape
                and member.frame_samples * first.sample_rate == first.frame_samples * member.sample_rate
                and np.array_equal(member.window_clip, first.window_clip)
                and np.array_equal(member.window_start, first.window_start)
            ):
                raise AblationError("An ensemble's networks must share their clips, classes, windows and frame rate.")
            frame_WTK += member.frame_WTK
            clip_WK += member.clip_WK
        frames, clips = ((total / len(members)).astype(np.float32) for total in (frame_WTK, clip_WK))
        return replace(first, frame_WTK=frames, clip_WK=clips)

    def clip_scores(self) -> NDArray[np.float32]:
        """[clips, classes]: the highest clip score among each clip's windows."""
        return np.maximum.reduceat(self.clip_WK, np.flatnonzero(np.diff(self.window_clip, prepend=-1)))

    def take(self, clips: Ints, labels: Ints) -> "RawScores":
        """Some clips and classes, numbered in the order given."""
        clip, window = expand(np.searchsorted(self.window_clip, clips), np.searchsorted(self.window_clip, clips + 1))
        return replace(
            self,
            frame_WTK=self.frame_WTK[np.ix_(window, np.arange(self.frame_WTK.shape[1]), labels)],
            clip_WK=self.clip_WK[np.ix_(window, labels)],
            window_clip=clip,
            window_start=self.window_start[window],
        )

    def check(self, classes: Sequence[str]) -> None:
        if self.frame_WTK.shape[2] != len(classes):
            raise ValueError(f"the scores have {self.frame_WTK.shape[2]} classes and the labels {len(classes)}")
        if np.isnan(self.frame_WTK.max(initial=0)) or np.isnan(self.clip_WK.max(initial=0)):
            raise AblationError("The network's scores include NaN, so it has diverged and cannot be scored.")

    def masked(self, label: int, decoding: Decoding) -> NDArray[np.float32]:
        """One class's frame scores as [windows, frames], after weak masking if that is asked for."""
        score_WT = self.frame_WTK[:, :, label]
        return np.minimum(score_WT, self.clip_WK[:, label, None]) if decoding.weak_masking else score_WT

    def stitching(self, durations: Floats) -> Stitching:
        return Stitching(
            self.window_clip,
            self.window_start,
            np.asarray(durations, np.float64),
            frames=self.frame_WTK.shape[1],
            frame_samples=self.frame_samples,
            sample_rate=self.sample_rate,
        )


@dataclass(frozen=True)
class FrameScores:
    """Scores that are ready for a threshold, for clips of any lengths."""

    score_KF: NDArray[np.floating[Any]]
    timeline: Timeline
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.timeline.bounds) - 1

    def clip(self, index: int) -> tuple[Floats, NDArray[np.floating[Any]]]:
        """One clip's T + 1 frame edges in seconds, and its scores as [T, classes]."""
        frames = self.timeline.frames(index)
        return np.append(self.timeline.onset_F[frames], self.timeline.offset_F[frames][-1]), self.score_KF[:, frames].T


def medians_of(decoding: Decoding, classes: Sequence[str]) -> list[int]:
    return [decoding.class_medians.get(name, decoding.median) for name in classes]


def thresholds_of(decoding: Decoding, classes: Sequence[str]) -> Floats:
    return np.array([decoding.class_thresholds.get(name, decoding.threshold) for name in classes], np.float64)


def postprocess(raw: RawScores, durations: Floats, classes: Sequence[str], decoding: Decoding) -> FrameScores:
    """Mask each window, join the windows of each clip, filter, and cut at the clip's real end."""
    raw.check(classes)
    stitching = raw.stitching(durations)
    score_KF = np.empty((len(classes), len(stitching.timeline.onset_F)), raw.frame_WTK.dtype)
    for label, median in enumerate(medians_of(decoding, classes)):
        score_KF[label] = stitching.track(raw.masked(label, decoding), median)
    return FrameScores(score_KF, stitching.timeline, tuple(classes))


def detect(scores: FrameScores, thresholds: float | Floats) -> Events:
    """The stretches whose score is strictly above their class's threshold, in order of clip and onset."""
    threshold_K = np.broadcast_to(np.asarray(thresholds, np.float64), len(scores.classes))
    found = [sweep(row > level, scores.timeline, 1) for row, level in zip(scores.score_KF, threshold_K, strict=True)]
    events = Events(
        clip=np.concatenate([own.clip for own in found]),
        label=np.repeat(np.arange(len(found)), [len(own.clip) for own in found]),
        onset=np.concatenate([own.onset for own in found]),
        offset=np.concatenate([own.offset for own in found]),
    )
    return events.take(np.lexsort((events.onset, events.clip)))
