"""Score any system's output against reference labels."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ablation.data.labels import Events, Truth
from ablation.data.rows import read_rows
from ablation.data.tables import read_detections, read_strong, read_truth, spelling_key
from ablation.errors import InputError
from ablation.scoring.evaluate import evaluate_frames, evaluate_table, evaluate_tables
from ablation.scoring.frames import read_score_folder
from ablation.scoring.settings import Metrics

TABLE_SUFFIXES = (".tsv", ".csv")


def score(truth: Path, durations: Path, predictions: Path, metrics: Metrics | None = None) -> dict[str, Any]:
    """Score one event table (F1), a folder of one per threshold (PSDS), or a folder of frame scores (everything).

    Beside each metric stands `class_<metric>`, its value per class. `left_out` names the classes without
    reference events, and `clips` counts the clips.
    """
    labels, predictions = read_truth(Path(truth), Path(durations)), Path(predictions)
    metrics = metrics or Metrics()
    if not (labels.events.offset > labels.events.onset).any():
        raise InputError(f"{truth}: the table holds no event of any length, so there is nothing to score against.")
    if not predictions.is_dir():
        labels, tables = _read_tables([predictions], labels)
        scores = evaluate_table(tables[0], labels, metrics)
    elif paths := _event_tables(predictions):
        labels, tables = _read_tables(paths, labels)
        scores = evaluate_tables(tables, labels, metrics)
    else:
        frames = read_score_folder(predictions, labels)
        scores = evaluate_frames(frames, replace(labels, classes=frames.classes), metrics)
    by_class = {f"class_{name}": values for name, values in scores.by_class.items()}
    return {**scores.overall, **by_class, "left_out": list(scores.left_out), "clips": len(labels.clips)}


def _event_tables(folder: Path) -> list[Path]:
    """The folder's event tables; none if it holds frame scores, whose tables name no clips."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in TABLE_SUFFIXES)
    first = paths[0] if paths else next(folder.rglob("[!.]*.tsv"), None)
    if first is None:
        raise InputError(f"{folder}: this folder holds no .tsv or .csv file. Give event tables or frame scores.")
    headings = read_rows(first, ["onset", "offset"], others=True).columns
    if {"filename", "file_name", "event_label"}.isdisjoint(map(spelling_key, headings)):
        return []
    if not paths:
        raise InputError(f"{folder}: the event tables lie further down. Name their folder, such as {first.parent}.")
    return paths


def _read_tables(paths: Sequence[Path], truth: Truth) -> tuple[Truth, list[Events]]:
    try:
        return truth, [read_detections(path, truth) for path in paths]
    except InputError:
        # A system may know classes that these clips lack. Any other fault is raised again.
        truth = replace(truth, classes=(*truth.classes, *_further_classes(paths, truth.classes)))
    return truth, [read_detections(path, truth) for path in paths]


def _further_classes(paths: Sequence[Path], classes: Sequence[str]) -> list[str]:
    """Those that the tables name beside `classes`, unless they look like slips or like another set's names."""
    named = {name for path in paths for name in read_strong(path)[1]}
    if named.isdisjoint(classes):
        return []
    known = set(map(spelling_key, classes))
    never_named = [spelling_key(name) for name in classes if name not in named]
    keys = {name: spelling_key(name) for name in sorted(named)}
    return [name for name, key in keys.items() if key not in known and not difflib.get_close_matches(key, never_named)]
