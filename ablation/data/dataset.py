"""What a worker trains on: cached features and labels, opened without the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ablation.data.cache import Place, fill, store_folder
from ablation.data.features import TAIL_SECONDS, window_starts
from ablation.data.labels import Events, Truth
from ablation.data.parallel import Progress
from ablation.data.settings import Features
from ablation.errors import AblationError
from ablation.files import atomic, digest, read_json, write_json

if TYPE_CHECKING:
    from ablation.data.part import Part
    from ablation.data.selection import Selection

_FORMAT = 1
_EVENT_FIELDS = [field.name for field in fields(Events)]


@dataclass(frozen=True, eq=False)
class Windows:
    """One part's windows. Labels and durations are per clip; a clip's windows are consecutive."""

    clips: tuple[str, ...]
    durations: NDArray[np.float64]
    audio_digest: str
    truth: Truth | None
    tags: NDArray[np.bool_] | None
    window_clip: NDArray[np.int64]
    window_start: NDArray[np.float64]
    """Seconds into the clip."""
    shape: tuple[int, int]
    _shards: Sequence[NDArray[np.float32]]
    _shard: NDArray[np.int64]
    _row: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.window_clip)

    def read(self, indices: ArrayLike, out: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """A copy of these windows' linear mel, [n, frames, mels]."""
        wanted = np.asarray(indices, np.int64)
        mel_BTF = np.empty((len(wanted), *self.shape), np.float32) if out is None else out
        for mel_TF, shard, row in zip(mel_BTF, self._shard[wanted].tolist(), self._row[wanted].tolist(), strict=True):
            mel_TF[:] = self._shards[shard][row]
        return mel_BTF


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: tuple[str, ...]
    features: Features
    strong: Windows
    weak: Windows
    unlabelled: Windows
    validation: Windows
    weak_validation: Windows
    test: Windows
    """Without labels, so nothing in a worker can choose by them."""

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        """Maps the features read-only, so all workers of a machine share one copy."""
        try:
            record = read_json(folder / "dataset.json")
            features, classes = Features(**record["features"]), tuple(record["classes"])
            shape = (features.frames, features.mels)
            shards = [np.memmap(folder / name, np.float32, "r").reshape(-1, *shape) for name in record["shards"]]
            with np.load(folder / "arrays.npz") as file:
                arrays = dict(file)
        except (OSError, ValueError) as error:
            raise AblationError(f"{folder}: the feature cache is incomplete ({error}). Run the study again.") from None

        def windows(name: str) -> Windows:
            own = {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}
            clips, durations = tuple(record["parts"][name]["clips"]), own["durations"]
            events = Events(*(own[field] for field in _EVENT_FIELDS)) if "onset" in own else None
            return Windows(
                clips,
                durations,
                record["parts"][name]["audio"],
                None if events is None else Truth(clips, classes, durations, events),
                own.get("tags"),
                own["window_clip"],
                own["window_start"],
                shape,
                [np.asarray(shard) for shard in shards],
                own["shard"],
                own["row"],
            )

        return cls(classes, features, **{name: windows(name) for name in record["parts"]})


def prepare(selection: "Selection", features: Features, cache: Path, progress: Progress | None = None) -> Path:
    """Complete the feature cache for `selection`, and return the folder that `Dataset.load` opens."""
    parts = selection.parts
    files = {rec: file for part in parts.values() for rec, file in zip(part.recordings, part.files, strict=True)}
    places = fill(cache, features, files, progress)
    shards = sorted({places[recording.digest].shard for recording in files})
    store = Path("..", "..") / store_folder(cache, features).relative_to(cache)
    record = {
        "format": _FORMAT,
        "classes": selection.classes,
        "features": features.model_dump(mode="json"),
        "shards": [str(store / shard) for shard in shards],
        "parts": {name: {"clips": part.clips, "audio": part.audio_digest} for name, part in parts.items()},
    }
    identity = [record, selection.training_digest, digest(selection.test.durations.tobytes())]
    folder = cache / "datasets" / digest(identity)
    if not all((folder / name).exists() for name in ("dataset.json", "arrays.npz")):
        arrays: dict[str, Any] = {}
        for name, part in parts.items():
            own = _layout(part, features, places, shards) | ({} if name == "test" else _labels(part))
            arrays |= {f"{name}.{key}": array for key, array in own.items()}
        with atomic(folder / "arrays.npz") as file:
            np.savez(file, **arrays)
        write_json(folder / "dataset.json", record)
    return folder


def feature_notes(selection: "Selection", features: Features) -> tuple[str, ...]:
    """Sentences on what these features lose of the selected audio, to stand beside the selection's notes."""
    notes = []
    for name, part in selection.parts.items():
        if slow := sum(recording.rate < features.sample_rate for recording in part.recordings):
            notes.append(f"{name}: clips recorded below {features.sample_rate} Hz, with empty top mel bands: {slow}.")
        if (events := part.events) is None or not len(part):
            continue
        ends = np.array([starts[-1] + features.samples for starts in _starts(part, features)]) / features.sample_rate
        lost = np.minimum(events.offset, part.durations[events.clip]) > ends[events.clip]
        if clips := len(np.unique(events.clip[lost])):
            notes.append(f"{name}: clips with labels in a cut tail of under {TAIL_SECONDS} s: {clips}.")
    return tuple(notes)


def _starts(part: "Part", features: Features) -> list[list[int]]:
    lengths = [recording.samples(features.sample_rate) for recording in part.recordings]
    by_length = {length: window_starts(length, features) for length in set(lengths)}
    return [by_length[length] for length in lengths]


def _layout(part: "Part", features: Features, places: dict[str, Place], shards: list[str]) -> dict[str, NDArray[Any]]:
    starts, number = _starts(part, features), {shard: index for index, shard in enumerate(shards)}
    window_clip = np.repeat(np.arange(len(part)), np.array(list(map(len, starts)), np.int64))
    nth = np.arange(len(window_clip)) - window_clip.searchsorted(window_clip)
    return {
        "durations": part.durations,
        "window_clip": window_clip,
        "window_start": np.array([start for own in starts for start in own]) / features.sample_rate,
        "shard": np.array([number[places[content].shard] for content in part.contents], np.int64)[window_clip],
        "row": np.array([places[content].row for content in part.contents], np.int64)[window_clip] + nth,
    }


def _labels(part: "Part") -> dict[str, NDArray[Any]]:
    if part.events is not None:
        return {field: getattr(part.events, field) for field in _EVENT_FIELDS}
    return {} if part.tags is None else {"tags": part.tags}
