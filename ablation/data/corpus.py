"""Where a corpus keeps its parts: DESED's layouts, or whatever a `corpus.yaml` says."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from ablation.data.tables import read_clips, read_strong
from ablation.errors import InputError
from ablation.files import read_json
from ablation.settings import Section

Kind = Literal["strong", "weak", "unlabelled"]
DESCRIPTION = "corpus.yaml"
MIX_RECORD = "mix.json"
OWN_PARTS = ("strong", "real_strong", "weak", "unlabelled", "validation", "test")

DESED_LAYOUT = {
    # part: its folder under audio/, then its labels and durations under metadata/
    "strong": ("train/synthetic21_train/soundscapes", "train/synthetic21_train/soundscapes.tsv", None),
    "real_strong": ("train/strong_label_real", "train/audioset_strong.tsv", None),
    "weak": ("train/weak", "train/weak.tsv", None),
    "unlabelled": ("train/unlabel_in_domain", "train/unlabel_in_domain.tsv", None),
    "validation": (
        "validation/synthetic21_validation/soundscapes",
        "validation/synthetic21_validation/soundscapes.tsv",
        "validation/synthetic21_validation/durations.tsv",
    ),
    "test": ("validation/validation", "validation/validation.tsv", "validation/validation_durations.tsv"),
    "public": ("eval/public", "eval/public.tsv", "eval/public_durations.tsv"),
}
DESED_SIZES = {"strong": 10_000, "weak": 1578, "unlabelled": 14_412, "test": 1168}
DESED_CLASSES = (
    "Alarm_bell_ringing",
    "Blender",
    "Cat",
    "Dishes",
    "Dog",
    "Electric_shaver_toothbrush",
    "Frying",
    "Running_water",
    "Speech",
    "Vacuum_cleaner",
)


@dataclass(frozen=True)
class Location:
    """One part's files. A clip comes from the first of `folders` that has it."""

    name: str
    folders: tuple[Path, ...]
    labels: Path | None
    durations: Path | None = None
    synthetic: bool = False
    """Mixed clips, whose names say nothing about their audio."""

    @property
    def kind(self) -> Kind:
        return "weak" if self.name == "weak" else "unlabelled" if self.name == "unlabelled" else "strong"


@dataclass(frozen=True)
class Corpus:
    root: Path
    name: str
    parts: dict[str, Location]
    credit: str | None = None
    synthetic_demo: bool = False
    mixed: bool = False

    @property
    def tests(self) -> tuple[str, ...]:
        """The parts that can be scored as the test set."""
        return tuple(name for name in self.parts if name == "test" or name not in OWN_PARTS)

    @cached_property
    def is_desed(self) -> bool:
        """Whether scores may stand beside published ones: the tables list DESED's classes and numbers of clips."""
        if self.mixed or not DESED_SIZES.keys() <= self.parts.keys():
            return False
        tables = {name: self.parts[name].labels for name in DESED_SIZES}
        if any(table and len(read_clips(table)) != DESED_SIZES[name] for name, table in tables.items()):
            return False
        return all(table and read_strong(table)[1] == DESED_CLASSES for table in (tables["test"], tables["strong"]))


class _Unlabelled(Section):
    audio: str
    labels: str | None = None
    durations: str | None = None


class _Labelled(_Unlabelled):
    labels: str


class _Description(Section):
    name: str | None = None
    credit: str | None = None
    strong: _Labelled | None = None
    real_strong: _Labelled | None = None
    weak: _Labelled | None = None
    unlabelled: _Unlabelled | None = None
    validation: _Labelled | None = None
    test: _Labelled | None = None
    other_tests: dict[str, _Labelled] = {}  # noqa: RUF012  pydantic copies defaults


def open_corpus(path: Path) -> Corpus:
    """Find the corpus at `path`, which is its root, the folder above, or its description. Reads no audio."""
    path = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100  a link's own name is the corpus's name
    try:
        if path.suffix in (".yaml", ".yml") and path.is_file():
            return _described(path)
        if not path.is_dir():
            cause = "this is a file" if path.exists() else "there is no such folder"
            raise InputError(f"{path}: {cause}. Give the folder of a corpus: DESED, or one with a {DESCRIPTION}.")
        roots = [path] if _is_root(path) else [child for child in sorted(path.iterdir()) if _is_root(child)]
        if not roots:
            raise InputError(
                f"{path}: this is no corpus. It has neither DESED's audio/ and metadata/ folders nor a {DESCRIPTION}. "
                "Describe your layout in one, or make a corpus from isolated sounds with `ablation data mix`."
            )
        if len(roots) > 1:
            raise InputError(f"{path}: it holds several corpora ({', '.join(r.name for r in roots[:5])}). Name one.")
        (root,) = roots
        return _described(root / DESCRIPTION) if (root / DESCRIPTION).is_file() else _in_desed_layout(root)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot read the corpus: {error.strerror}.") from None


def _is_root(folder: Path) -> bool:
    if folder.name.startswith(".") or not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        return False
    return (folder / DESCRIPTION).is_file() or bool(_desed_parts(folder))


def _desed_parts(root: Path) -> dict[str, Location]:
    parts = {}
    for name, (audio, labels, durations) in DESED_LAYOUT.items():
        synthetic = "synthetic" in audio
        bases = [root / "dcase_synth", root] if synthetic else [root]
        places = [base / "audio" / f"{audio}{twin}" for twin in ("_16k", "") for base in bases]
        folders = tuple(place for place in places if place.is_dir())
        table, lengths = (_first_file(bases, file) for file in (labels, durations))
        if folders or table:
            # What is absent is named at its usual place, and is an error only if the part is used.
            table = table or (None if name == "unlabelled" else root / "metadata" / labels)
            parts[name] = Location(name, folders or (root / "audio" / audio,), table, lengths, synthetic)
    return parts


def _first_file(bases: list[Path], name: str | None) -> Path | None:
    return next((base / "metadata" / name for base in bases if name and (base / "metadata" / name).is_file()), None)


def _in_desed_layout(root: Path) -> Corpus:
    # Every DCASE recipe calls its root "dataset", which tells a reader nothing.
    name = root.parent.name if root.name == "dataset" else root.name
    if not (root / MIX_RECORD).is_file():
        return Corpus(root, name, _desed_parts(root))
    try:
        record = read_json(root / MIX_RECORD)
        credit, demo, bank = record["credit"], record["synthetic_demo"], record["soundbank"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{root / MIX_RECORD}: this is not as `ablation data mix` wrote it. Mix again.") from None
    return Corpus(root, f"soundscapes mixed from {bank}", _desed_parts(root), credit, demo, mixed=True)


def _described(path: Path) -> Corpus:
    from ablation.yamlfile import read_yaml

    document = read_yaml(path)
    description = document.validate(_Description)

    def existing(entry: _Unlabelled, *keys: str) -> Path | None:
        if (given := getattr(entry, keys[-1])) is None:
            return None
        found = path.parent / Path(given).expanduser()
        if not (found.is_dir() if keys[-1] == "audio" else found.is_file()):
            kind = "folder" if keys[-1] == "audio" else "file"
            raise InputError(f"{document.where(*keys)}: there is no {kind} {found}. Paths start at {path.parent}.")
        return found

    if taken := [name for name in description.other_tests if name in OWN_PARTS]:
        raise InputError(f'{document.where("other_tests", taken[0])}: "{taken[0]}" names a part. Choose another name.')
    entries: dict[tuple[str, ...], _Unlabelled | None] = {(name,): getattr(description, name) for name in OWN_PARTS}
    entries |= {("other_tests", name): entry for name, entry in description.other_tests.items()}
    parts = {}
    for keys, entry in entries.items():
        if entry and (audio := existing(entry, *keys, "audio")):
            tables = existing(entry, *keys, "labels"), existing(entry, *keys, "durations")
            parts[keys[-1]] = Location(keys[-1], (audio,), *tables)
    if not parts:
        raise InputError(f"{path}: it describes no part. Add at least `strong: {{audio: FOLDER, labels: TABLE}}`.")
    return Corpus(path.parent, description.name or path.parent.name, parts, description.credit)
