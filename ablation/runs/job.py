"""What a worker is asked to do for one run, and how that can end."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from ablation.files import read_json, write_json
from ablation.runs.folder import NETWORKS, NetworkName, RunFolder

GPU_EXPECTED = "ABLATION_GPU_EXPECTED"
"""An engine sets this variable for a worker that has a GPU, and must not crawl along on the CPU instead."""


class Outcome(IntEnum):
    """A worker's exit status. Any other status means that it was killed or crashed."""

    DONE = 0
    FAILED = 70
    """An error that would happen again, or a diverged loss. The folder holds the cause."""
    OUT_OF_MEMORY = 71
    DISK_FULL = 74
    STOPPED = 75
    """Asked to stop by SIGTERM; a checkpoint holds the work so far."""
    BUSY = 76
    """Another worker holds the run."""


@dataclass(frozen=True)
class Job:
    """Train the run unless it is trained, and store the raw scores that are missing."""

    label: str
    """For people: variant and seed."""
    path: str
    dataset: str
    identity: Mapping[str, Any]
    settings: Mapping[str, Any]
    """Features, model and training in full."""
    parts: Mapping[str, str]
    """The parts to score, each with the digest of its audio."""
    top: int = 1
    """How many of each network's best epochs to score, beside its last."""
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The user's modules as they were at planning: name to path and text."""
    memory_bytes: int = 0
    """An estimate of the peak, on whichever device trains."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.path))

    @property
    def steps(self) -> int:
        return int(self.settings["training"]["epochs"] * self.settings["training"]["steps_per_epoch"])

    def missing_scores(self) -> list[tuple[NetworkName, int, str]]:
        """Network, epoch and part of each score file that a trained run still lacks."""
        folder = self.folder
        result = folder.result()
        return [
            (network, epoch, part)
            for network in NETWORKS
            for epoch in (sorted({result.epochs, *result.epochs_of(network, "best", self.top)}) if result else ())
            for part, audio in self.parts.items()
            if not folder.scores(audio, network, epoch).exists()
        ]

    def is_settled(self) -> bool:
        """Whether a worker would have nothing to do."""
        state = self.folder.state()
        return state == "diverged" or (state == "done" and not self.missing_scores())

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Job":
        return cls(**read_json(path))
