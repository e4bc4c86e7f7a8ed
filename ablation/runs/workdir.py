"""The work folder, which any number of studies and coordinators share."""

from dataclasses import dataclass
from pathlib import Path

from ablation.runs.folder import RunFolder


@dataclass(frozen=True)
class Workdir:
    root: Path

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / run_id)

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def superseded(self) -> Path:
        """Runs of older code that were trained again."""
        return self.root / "superseded"

    @property
    def studies(self) -> Path:
        """Which runs each study asked for, and which reports it has had."""
        return self.root / "studies"

    @property
    def looks(self) -> Path:
        return self.studies / "looks"

    @property
    def scores(self) -> Path:
        return self.cache / "scores"

    @property
    def cache(self) -> Path:
        """Features, digests and scores: all of it can be computed again."""
        return self.root / "cache"

    @property
    def demo(self) -> Path:
        return self.root / "demo"

    @property
    def slurm(self) -> Path:
        return self.root / "slurm"

    @property
    def tuning(self) -> Path:
        return self.root / "tuning"
