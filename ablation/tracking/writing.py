"""Brings one MLflow run to its content, in steps that a kill may cut short anywhere.

The store holds all the bookkeeping, in tags that the UI hides. What we are about to write is noted before
it is written, and the version that says "complete" comes last.
"""

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from ablation.files import digest
from ablation.tracking import names
from ablation.tracking.entries import Content, file_versions

VERSION = "mlflow.ablation.version"
CURVES = "mlflow.ablation.curves"
"""The number of epochs that the run may hold, and a digest of them."""
TAGS = "mlflow.ablation.tags"
"""Which tags are ours. The others are the user's."""
FILES = "mlflow.ablation.files"

METRICS_PER_BATCH = 1000
TEXTS_PER_BATCH = 30  # long ones must fit a request of 1 MB

T = TypeVar("T")


def can_grow_into(run: Run, content: Content) -> bool:
    """MLflow can neither change nor remove a parameter or a point. A run that holds a wrong one must be replaced."""
    epochs, _, written = run.data.tags.get(CURVES, f"0:{digest([])}").partition(":")
    if digest(list(content.history[: int(epochs)])) != written:
        return False
    final = {(point.key, point.step): point.value for point in _points(content, 0)}
    same_points = all(_same(final.get((key, step)), value) for key, (step, value) in _latest(run).items())
    return same_points and run.data.params.items() <= names.texts(content.params).items()


def users_tags(run: Run) -> dict[str, str]:
    """Tags and notes that were added in the UI."""
    ours = _our_tags(run)
    return {
        name: value
        for name, value in run.data.tags.items()
        if name == "mlflow.note.content" or not (name.startswith("mlflow.") or _mark(name) in ours)
    }


def claim(run: Run, tags: Mapping[str, str]) -> dict[str, str]:
    """Tags to set on a run outside `write`, after the bookkeeping that makes them ours to remove."""
    return {VERSION: "", TAGS: " ".join(sorted(_our_tags(run) | set(map(_mark, tags)))), **tags}


def write(client: MlflowClient, run: Run, content: Content, status: str, links: Mapping[str, str], audit: bool) -> None:
    """Write all but the version. An `audit` looks for the artifacts that the tags say are there."""
    run_id, present = run.info.run_id, run.data.tags
    tags = names.texts(content.tags)
    for name in present.keys() - tags.keys():
        if _mark(name) in _our_tags(run):
            client.delete_tag(run_id, name)

    stored: dict[str, str] = json.loads(present.get(FILES, "{}"))
    versions = file_versions(content.files.values())
    files = {name: digest(versions.get(str(path)))[:8] for name, path in content.files.items()}
    lost = {name for name in files if audit and not _has_artifact(run, name)}
    changed = {name for name in files.keys() | stored.keys() if files.get(name) != stored.get(name)} | lost
    intent = {
        VERSION: "",
        TAGS: " ".join(map(_mark, tags)),
        CURVES: f"{len(content.history)}:{digest(list(content.history))}",
        FILES: json.dumps(stored | dict.fromkeys(changed, "")),
    }
    new_tags = [RunTag(*tag) for tag in {**intent, **links, **tags}.items() if present.get(tag[0]) != tag[1]]
    for tag_batch in _batches(new_tags, TEXTS_PER_BATCH):
        client.log_batch(run_id, tags=tag_batch)
    params = [Param(*param) for param in names.texts(content.params).items() if param[0] not in run.data.params]
    for param_batch in _batches(params, TEXTS_PER_BATCH):
        client.log_batch(run_id, params=param_batch)

    # A batch is stored whole or not at all, and in order, so each metric lacks only the steps after its latest.
    latest = _latest(run)
    points = [point for point in _points(content, run.info.start_time) if point.step > latest.get(point.key, (-1,))[0]]
    for point_batch in _batches(points, METRICS_PER_BATCH):
        client.log_batch(run_id, metrics=point_batch)

    if changed:
        artifacts: Any = get_artifact_repository(run.info.artifact_uri)
        for name in sorted(changed):
            if name in files:
                artifacts.log_artifact(str(content.files[name]), _folder(name))
            elif _has_artifact(run, name):
                artifacts.delete_artifacts(name)
        client.set_tag(run_id, FILES, json.dumps(files))

    if run.info.run_name != (name := run_name(content.name)):
        client.update_run(run_id, name=name)
    ended = int(content.ended * 1000) if content.ended else None
    if run.info.status != status or (status != "RUNNING" and ended and ended != run.info.end_time):
        set_status(client, run_id, status, ended)


def set_status(client: MlflowClient, run_id: str, status: str, ended: int | None = None) -> None:
    if status in ("RUNNING", "SCHEDULED"):
        client.update_run(run_id, status=status)
    else:
        client.set_terminated(run_id, status, ended)


def run_name(name: str) -> str:
    return names.shortened(name, names.NAME_LENGTH)


def _points(content: Content, timestamp: int) -> Iterator[Metric]:
    """With a fixed timestamp, a point that arrives twice is stored once."""
    for row in content.history:
        for name, value in row.items():
            if name != "epoch":
                # The UI sorts its sections by prefix, and would put names without one below every class score.
                yield Metric(names.key(f"curves/{name}"), _storable(value), timestamp, int(row["epoch"]))
    for name, value in content.metrics.items():
        yield Metric(names.key(name), _storable(value), timestamp, 0)


def _latest(run: Run) -> dict[str, tuple[int, float]]:
    return {point.key: (point.step, point.value) for point in run.data.to_proto().metrics}


def _storable(value: float) -> float:
    """SQL has no infinity."""
    return math.copysign(sys.float_info.max, value) if math.isinf(value) else value


def _same(wanted: float | None, stored: float) -> bool:
    return wanted is not None and (wanted == stored or (math.isnan(wanted) and math.isnan(stored)))


def _our_tags(run: Run) -> set[str]:
    return set(run.data.tags.get(TAGS, "").split())


def _mark(name: str) -> str:
    return digest(name)[:8]


def _folder(name: str) -> str | None:
    return name.rpartition("/")[0] or None


def _has_artifact(run: Run, name: str) -> bool:
    return any(
        found.path == name for found in get_artifact_repository(run.info.artifact_uri).list_artifacts(_folder(name))
    )


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
