"""A network's scores per frame, before and after post-processing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablation.data.labels import Events, Truth
from ablation.data.rows import read_rows
from ablation.data.tables import write_rows
from ablation.errors import AblationError, InputError, suggest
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


def write_clip_scores(path: Path, scores: FrameScores, clip: int = 0) -> None:
    """One file of a sed_scores_eval folder, which `score_file_name` names. Its numbers read back exactly."""
    edges, score_TK = scores.clip(clip)
    rows = np.column_stack([edges[:-1], edges[1:], score_TK])
    write_rows(path, ["onset", "offset", *scores.classes], map(np.ndarray.tolist, rows))


def score_file_name(clip: str) -> str:
    return clip.removesuffix(PurePosixPath(clip).suffix) + ".tsv"


def read_score_folder(folder: Path, truth: Truth) -> FrameScores:
    """One table per clip, in sed_scores_eval's format. Classes that the truth lacks come after its own."""
    classes: tuple[str, ...] = ()
    tables = []
    for path in _score_files(folder, truth.clips):
        named, table = _read_clip_scores(path, classes or truth.classes)
        if classes and named != classes:
            raise InputError(f'{path}: the clips before it have no class "{named[-1]}". Give all the same classes.')
        classes = named
        tables.append(table)
    bounds = np.cumsum([0, *map(len, tables)])
    joined = np.empty((bounds[-1], 2 + len(classes)))
    for clip in reversed(range(len(tables))):  # one at a time, so that the scores are never held twice
        joined[bounds[clip] : bounds[clip + 1]] = tables.pop()
    return FrameScores(joined[:, 2:].T, Timeline(bounds, joined[:, 0].copy(), joined[:, 1].copy()), classes)


def _score_files(folder: Path, clips: Sequence[str]) -> list[Path]:
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.tsv")}
    owners: dict[str, str] = {}
    for clip in clips:
        name = f"{clip}.tsv" if f"{clip}.tsv" in present else score_file_name(clip)
        if name not in present:
            raise InputError(f'{folder}: there is no {name} with the scores of "{clip}". Every clip needs its file.')
        if (other := owners.setdefault(name, clip)) != clip:
            raise InputError(f'{folder / name}: is this "{other}" or "{clip}"? Name them {other}.tsv and {clip}.tsv.')
    if extra := sorted(present - owners.keys()):
        raise InputError(
            f"{folder / extra[0]}: the reference labels have no such clip ({len(extra)} of {len(present)} files "
            "have none). Remove the file, or list its clip there."
        )
    return [folder / name for name in owners]


def _read_clip_scores(path: Path, classes: Sequence[str]) -> tuple[tuple[str, ...], Floats]:
    """The file's classes, those asked for first, and its rows of onset, offset and scores."""
    rows = read_rows(path, ["onset", "offset"], others=True)
    headed = list(rows.columns)[2:]
    if missing := [name for name in classes if name not in rows.columns]:
        raise InputError(f'{path}: no column holds the scores of "{missing[0]}". {suggest(missing[0], headed)}')
    if not len(rows):
        raise InputError(f"{path}: the table has no frames. Give one row per frame.")
    named = tuple(dict.fromkeys([*classes, *headed]))
    table = np.column_stack([rows.numbers(name) for name in ("onset", "offset", *named)])
    onset, offset = table[:, 0], table[:, 1]
    apart = np.r_[onset[0] < 0, np.abs(onset[1:] - offset[:-1]) > 1e-6] | (np.diff(onset, append=offset[-1]) <= 0)
    if apart.any():
        cause = "frames must have a length, start at 0 or later, and each start where the one before ends."
        raise rows.error(int(apart.argmax()), cause)
    offset[:-1] = onset[1:]
    return named, table
