"""Tables of events, tags and durations: the one place that gives their cells a meaning."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablation.data.labels import Events, Truth
from ablation.data.rows import Rows, read_rows
from ablation.errors import InputError, suggest
from ablation.files import atomic

MAX_CLASSES = 1000
MAX_CLIP_SECONDS = 24 * 3600
EVENT_COLUMNS = ("filename", "onset", "offset", "event_label")
# What pandas, R and spreadsheets put in the cells of a clip without events. Beside times, these are class names.
_BLANKS = frozenset({"", "NA", "N/A", "#N/A", "NaN", "nan", "None", "NULL", "null"})


def read_truth(path: Path, durations: Path) -> Truth:
    """Reference events with the lengths of their clips. Classes are sorted; clips keep the table's order."""
    clips, classes, events = read_strong(path)
    if not clips:
        raise InputError(f"{path}: the table lists no clips.")
    seconds = read_durations(durations)
    if missing := [clip for clip in clips if clip not in seconds]:
        rows = read_rows(path, ["filename"])
        raise rows.error(
            rows.columns["filename"].index(missing[0]),
            f'"{missing[0]}" has no duration in {durations} ({len(missing)} of {len(clips)} clips have none). '
            "Give every clip a row there.",
        )
    return Truth(clips, classes, np.array([seconds[clip] for clip in clips]), events)


def read_strong(path: Path) -> tuple[tuple[str, ...], tuple[str, ...], Events]:
    """The clips, sorted classes and events of a table of strong labels."""
    rows = _named_rows(path, EVENT_COLUMNS)
    clips = tuple(dict.fromkeys(rows.columns["filename"]))
    rows = _event_rows(rows)
    classes = _classes(rows, [(label,) for label in rows.columns["event_label"]])
    return clips, classes, _events(rows, clips, classes)


def read_detections(path: Path, truth: Truth) -> Events:
    """A system's events, indexed by the clips and classes of `truth`."""
    rows = _named_rows(path, EVENT_COLUMNS)
    with_events = _event_rows(rows)
    if with_events is not rows:
        _indices(rows, "filename", truth.clips, "clip")
    return _events(with_events, truth.clips, truth.classes)


def read_tags(path: Path) -> tuple[tuple[str, ...], tuple[str, ...], NDArray[np.bool_]]:
    """The clips, sorted classes and tags [clips, classes] of a weak table. A clip's rows add up."""
    rows = _named_rows(path, ["filename", "event_labels"])
    labels = list(map(split_tags, rows.columns["event_labels"]))
    clips, classes = tuple(dict.fromkeys(rows.columns["filename"])), _classes(rows, labels)
    column = {name: index for index, name in enumerate(classes)}
    tags_NK = np.zeros((len(clips), len(classes)), bool)
    clip_of_tag = np.repeat(_indices(rows, "filename", clips, "clip"), list(map(len, labels)))
    tags_NK[clip_of_tag, [column[tag] for tags in labels for tag in tags]] = True
    return clips, classes, tags_NK


def read_clips(path: Path) -> tuple[str, ...]:
    return tuple(dict.fromkeys(read_rows(path, ["filename"]).columns["filename"]))


def read_durations(path: Path) -> dict[str, float]:
    rows = _named_rows(path, ["filename", "duration"])
    seconds: dict[str, float] = {}
    for row, (clip, value) in enumerate(zip(rows.columns["filename"], rows.numbers("duration").tolist(), strict=True)):
        if not 0 < value <= MAX_CLIP_SECONDS:
            raise rows.error(row, f"the duration is {value:g}. Give seconds, above 0 and up to {MAX_CLIP_SECONDS}.")
        if seconds.setdefault(clip, value) != value:
            raise rows.error(row, f'"{clip}" lasts {value} s here, but {seconds[clip]} s further up. Keep one row.')
    return seconds


def write_events(path: Path, events: Events, clips: Sequence[str], classes: Sequence[str]) -> None:
    """A DCASE table, in the order of `clips`, whose times read back exactly."""
    by_clip: list[list[tuple[object, ...]]] = [[] for _ in clips]
    columns = (events.clip, events.onset, events.offset, events.label)
    for clip, onset, offset, label in zip(*(column.tolist() for column in columns), strict=True):
        by_clip[clip].append((clips[clip], onset, offset, classes[label]))
    rows = (row for clip, own in zip(clips, by_clip, strict=True) for row in own or [(clip, "", "", "")])
    write_rows(path, EVENT_COLUMNS, rows)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic(path, durable=False) as file:
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
        file.write(text.getvalue().encode())


def split_tags(cell: str) -> list[str]:
    return [tag for tag in map(str.strip, re.split("[,;]", cell)) if tag]


def spelling_key(label: str) -> str:
    """Equal for class names that differ only as a slip of the hand would make them."""
    return "_".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").rstrip(".").split())


def class_line(path: Path, name: str) -> str:
    """Where a strong or weak table first names a class."""
    rows = read_rows(path, ["event_label"])
    cells = enumerate(rows.columns["event_label"])
    row = next(row for row, cell in cells if name in (cell, *split_tags(cell)))
    return f"{path}:{rows.lines[row]}"


def _named_rows(path: Path, columns: Sequence[str]) -> Rows:
    rows = read_rows(path, columns)
    if not all(names := rows.columns["filename"]):
        raise rows.error(names.index(""), "this row has no filename. Name its clip, or remove the row.")
    return rows


def _event_rows(rows: Rows) -> Rows:
    """Without the rows that only list a clip."""
    onsets, offsets, labels = (rows.columns[name] for name in EVENT_COLUMNS[1:])
    if not _BLANKS.isdisjoint(onsets):
        rows = rows.where([not _BLANKS.issuperset(cells) for cells in zip(onsets, offsets, labels, strict=True)])
    if not all(labels := rows.columns["event_label"]):
        raise rows.error(labels.index(""), "this event has no event_label. Name its class, or clear its times.")
    return rows


def _classes(rows: Rows, labels: Sequence[Sequence[str]]) -> tuple[str, ...]:
    def first_row(name: str) -> int:
        return next(row for row, names in enumerate(labels) if name in names)

    seen: dict[str, str] = {}
    for name in dict.fromkeys(name for names in labels for name in names):
        if (other := seen.setdefault(spelling_key(name), name)) != name:
            line = rows.lines[first_row(other)]
            raise rows.error(first_row(name), f'class "{name}" is "{other}" on line {line}. Spell it one way.')
        if len(seen) > MAX_CLASSES:
            raise rows.error(first_row(name), f"the table names more than {MAX_CLASSES} classes, which is the limit.")
    return tuple(sorted(seen.values()))


def _indices(rows: Rows, column: str, known: Sequence[str], kind: str) -> NDArray[np.int64]:
    cells = rows.columns[column]
    index = dict(zip(known, range(len(known)), strict=True))
    found = np.fromiter(map(index.get, cells, repeat(-1)), np.int64, len(cells))
    if (found < 0).any():
        row = int(found.argmin())
        # Comparing with every clip of a large set would take long, so look among the likely ones.
        stem = Path(cells[row]).stem.casefold()
        likely = [name for name in known if stem in name.casefold()] or known[:2000]
        raise rows.error(row, f'the reference labels have no {kind} "{cells[row]}". {suggest(cells[row], likely)}')
    return found


def _events(rows: Rows, clips: Sequence[str], classes: Sequence[str]) -> Events:
    onset, offset = rows.numbers("onset"), rows.numbers("offset")
    for wrong, cause in (
        (offset < onset, "ends before it starts. Are onset and offset swapped?"),
        (onset < 0, "starts before its clip. Times count from 0."),
        (offset > MAX_CLIP_SECONDS, f"ends after {MAX_CLIP_SECONDS} s, the limit for a clip. Times are in seconds."),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            raise rows.error(row, f"the event with onset {onset[row]} and offset {offset[row]} {cause}")
    return Events(
        _indices(rows, "filename", clips, "clip"), _indices(rows, "event_label", classes, "class"), onset, offset
    )
