"""Writes a study of two variants, each with exactly the settings that it had in another study or in a search."""

import io
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML

from ablation.errors import AblationError
from ablation.files import atomic, digest
from ablation.runs.identity import departures
from ablation.study.changes import PER_CLASS, parse_override
from ablation.study.files import SHIPPED
from ablation.study.settings import Settings, StudyFile
from ablation.study.study import QUESTION, Outline, Study, resolve_study
from ablation.yamlfile import parse_yaml


@dataclass(frozen=True)
class Side:
    """One of the two variants."""

    name: str
    unscaled: Settings
    settings: Settings
    """What the profile and `--set` must make of them."""


@dataclass(frozen=True)
class Followup:
    source: Study
    title: str
    description: str
    baseline: Side
    challenger: Side
    first_seed: int

    @property
    def overrides(self) -> list[str]:
        """The source's `--set`, less whatever would undo this study. Pins stand in for the settings among those."""
        sides = self.baseline.settings, self.challenger.settings
        decodes_apart = sides[0].evaluation != sides[1].evaluation
        dropped = (*QUESTION, "first_seed", *(["evaluation"] if decodes_apart else []))
        return [
            text
            for text in self.source.outline.overrides
            if all(change.keys[0] not in dropped for change in parse_override(text))
        ]

    def write(self, path: Path, locks: Path) -> Path:
        """Write to `path`, or to a numbered neighbour where that holds something else."""
        content = self._content(path)
        with FileLock(locks / f".{digest(str(path.resolve()))}.lock"):
            for number in itertools.count(1):
                free = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
                if not free.exists():
                    with atomic(free) as file:
                        file.write(content)
                if free.is_file() and free.read_bytes() == content:
                    break
        return free

    def _content(self, path: Path) -> bytes:
        outline, sides = self.source.outline, (self.baseline, self.challenger)
        parent = outline.path.resolve()
        is_shipped = parent.parent == SHIPPED.resolve() and not any(path.parent.glob(f"{parent.stem}.y*ml"))
        study: dict[str, Any] = {
            "title": self.title,
            "description": self.description,
            "extends": parent.stem if is_shipped else str(outline.path.parent.resolve() / outline.path.name),
            "inherit": "settings",
            "first_seed": self.first_seed,
            "baseline": self.baseline.name,
            "variants": {side.name: _over_shared(side.unscaled, outline) for side in sides},
        }
        # A profile scales a variant with an eye to the others, and here it has other neighbours than it had.
        if pins := self._misses(study, path):
            study["pinned"] = {self.source.profile: pins}
            if misses := self._misses(study, path):
                raise AblationError(f"No study file that extends {outline.path} can hold the settings {misses}.")
        return _as_yaml(study)

    def _misses(self, study: Mapping[str, Any], path: Path) -> dict[str, Any]:
        source = self.source
        chain = [*source.outline.chain, (path, parse_yaml(_as_yaml(study), str(path)))]
        written = resolve_study(Outline(chain, self.overrides), source.profile, source.synthesised)
        return {
            side.name: missed
            for side in (self.baseline, self.challenger)
            if (missed := _changes(side.settings, written.variant(side.name).settings))
        }


def fresh_seed(study: Study) -> int:
    """The first seed past all that the study, or one that it extends, asks for with or without `--set`."""
    seeds = {key: StudyFile.model_fields[key].default for key in ("first_seed", "runs")}
    ends = [study.spec.first_seed + study.spec.runs]
    for document in study.outline.documents:
        own = {key: int(document.value[key]) for key in seeds if document.value.get(key) is not None}
        seeds |= own
        if own or document is study.outline.documents[-1]:
            ends.append(sum(seeds.values()))
    return int(max(ends))


def _over_shared(settings: Settings, outline: Outline) -> Any:
    try:
        return _changes(settings, Settings.model_validate(outline.tree))
    except ValidationError:  # a study's shared settings may be complete only with those of a variant
        return settings.model_dump(mode="json")


def _changes(wanted: Any, present: Any) -> Any:
    """What a study file says to turn one value into another."""
    if not (isinstance(wanted, BaseModel) and type(wanted) is type(present)):
        return departures(wanted)
    ours, theirs = dict(wanted), dict(present)
    if ours.get("kind") != theirs.get("kind"):
        return departures(wanted)
    differing = {key for key in ours if key not in theirs or ours[key] != theirs[key]}
    for pair in PER_CLASS.items():  # only the value for all classes clears those of single ones
        if differing & set(pair) and ours.keys() >= set(pair):
            differing |= set(pair)
    return {key: _changes(ours[key], theirs.get(key)) for key in ours if key in differing}


def _as_yaml(value: Any) -> bytes:
    yaml, buffer = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.default_flow_style, yaml.width = None, 10_000
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(value, buffer)
    return buffer.getvalue()
