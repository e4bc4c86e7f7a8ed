"""Writes predictions: an event table, and on request frame scores and pictures."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ablation.analysis.evidence import Example
from ablation.analysis.examples import WIDEST_FRAMES, spectrogram
from ablation.data.audio import stream_audio
from ablation.data.labels import Truth
from ablation.data.settings import Features
from ablation.data.tables import EVENT_COLUMNS, write_events, write_rows
from ablation.errors import InputError
from ablation.files import PARTIAL_SUFFIX
from ablation.scoring.frames import score_file_name, write_clip_scores
from ablation.training.detector import Detector
from ablation.workflows.delivery import check_destination
from ablation.workflows.export import check_empty
from ablation.workflows.observer import Observer
from ablation.workflows.predict import Prediction


@dataclass(frozen=True)
class Written:
    clips: int
    silent: int
    """The clips without events."""
    events: int


@dataclass(frozen=True)
class Destination:
    table: Path
    scores: Path | None
    pictures: Path | None
    observer: Observer

    def check(self) -> None:
        """Before the work, so that none of it is lost."""
        if self.table.exists() and not self.table.is_file():
            raise InputError(f"--out {self.table}: name a file for the event table, such as events.tsv.")
        if not self.table.exists():
            check_destination(self.table)
        for folder in filter(None, (self.scores, self.pictures)):
            check_empty(folder)
            if folder.resolve().is_relative_to(self.table.resolve()):
                raise InputError(f"{folder} cannot be a folder, as --out names the file {self.table}.")
        if self.scores and self.table.resolve().is_relative_to(self.scores.resolve()):
            raise InputError(f"--out {self.table} would be taken for a clip's scores. Put it outside {self.scores}.")

    def write(self, detector: Detector, clips: Iterable[str], predictions: Iterable[Prediction]) -> Written:
        """`clips` names all that may come. A clip without events gets no row, which sed_eval would stumble over."""
        uses = Counter(map(score_file_name, clips))
        rows: list[tuple[str, float, float, str]] = []
        count = silent = 0
        for own in predictions:
            name = score_file_name(own.clip) if uses[score_file_name(own.clip)] == 1 else f"{own.clip}.tsv"
            if self.scores:
                write_clip_scores(_inside(self.scores, name), own.scores)
            if self.pictures:
                _draw(detector, own, _inside(self.pictures, name).with_suffix(".png"))
            rows += [(own.clip, onset, offset, label) for label, onset, offset in own.events]
            count, silent = count + 1, silent + (not own.events)
        if count:
            write_rows(_draft(self.table), EVENT_COLUMNS, rows)
            self._publish(self.table)
        return Written(count, silent, len(rows))

    def write_reference(self, truth: Truth) -> tuple[Path, Path]:
        """The labels and durations that a report used, beside the event table."""
        labels, durations = (self.table.with_name(f"{self.table.stem}.{kind}.tsv") for kind in ("truth", "durations"))
        write_events(_draft(labels), truth.events, truth.clips, truth.classes)
        write_rows(_draft(durations), ("filename", "duration"), zip(truth.clips, truth.durations.tolist(), strict=True))
        self._publish(labels)
        self._publish(durations)
        return labels, durations

    def _publish(self, path: Path) -> None:
        """What was there could be a table of labels, so it is moved aside."""
        if path.exists() and path.stat().st_size and path.read_bytes() != _draft(path).read_bytes():
            aside = path.with_name(f"{path.name}.before-{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6:06}")
            path.rename(aside)
            self.observer.note(f"Moved the earlier {path} to {aside}.")
        _draft(path).replace(path)


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}{PARTIAL_SUFFIX}")


def _inside(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f'The file "{name}" would lie outside {folder}. Rename its clip in the table of labels.')
    return folder / name


def _draw(detector: Detector, own: Prediction, path: Path) -> None:
    from ablation.report.figures import draw_detections

    decibels_TF = _overview(own, detector.members[0].settings.features)
    lane = "detected by a demo network" if detector.demo else "detected"
    draw_detections(Example(own.clip, own.seconds, decibels_TF, (), {lane: own.events}), detector.classes, path)


def _overview(own: Prediction, features: Features) -> np.ndarray:
    """The spectrogram of a recording of any length, a minute at a time."""
    rate = features.sample_rate
    hop = max(features.hop, round(own.seconds * rate) // WIDEST_FRAMES)
    coarse, frames = features.model_copy(update={"hop": hop, "peak_normalise": False}), max(1, 60 * rate // hop)
    return np.concatenate(
        [spectrogram(block, coarse)[:frames] for block in stream_audio(own.path, rate, frames * hop / rate)]
    )
