"""A trained network, or an ensemble, with all that it needs to turn audio into events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ablation.runs.provenance import changed_files
from ablation.runs.sources import Sources
from ablation.scoring.settings import Decoding
from ablation.training.settings import RunSettings

INFERENCE_FILES = ("models/", "data/", "training/network.py")


@dataclass(frozen=True)
class Member:
    settings: RunSettings
    weights: Path


@dataclass(frozen=True)
class Detector:
    name: str
    """For people: which network this is, and how it was chosen."""
    classes: tuple[str, ...]
    decoding: Decoding
    members: tuple[Member, ...]
    """Their raw scores are averaged."""
    demo: bool = False
    """Whether it was trained on the synthesised corpus."""
    sources: Sources = field(default_factory=dict)
    code: tuple[Mapping[str, str], ...] = ()
    """The fingerprints of our code that trained it."""
    provenance: Mapping[str, Any] = field(default_factory=dict)

    def notes(self) -> list[str]:
        """What its user should know."""
        notes = [f"The network is {self.name}."]
        if self.demo:
            notes.append("It is a demo network, trained on synthesised sounds: do not rely on it for real recordings.")
        changed = changed_files({"code": code} for code in self.code)
        if files := sorted(name for name in changed if name.startswith(INFERENCE_FILES)):
            notes.append(f"ablation has changed since its training, so its scores may too: {', '.join(files)}.")
        return notes
