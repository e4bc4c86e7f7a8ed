"""What a study tells the mirror, beyond what its run folders hold. Saved, so that any store can be rebuilt."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from ablation.errors import AblationError
from ablation.files import digest, read_json, write_json
from ablation.runs.workdir import Workdir

REPORT_FILES = ("report.*", "results.json", "table.*", "figures/*")


@dataclass(frozen=True)
class RunRecord:
    seed: int
    run_id: str
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Final scores, empty until the run is scored."""
    tags: Mapping[str, str] = field(default_factory=dict)
    token: str | None = None
    """Which training of the run the metrics are of. `StudyRecord.save` fills it in."""


@dataclass(frozen=True)
class VariantRecord:
    name: str
    key: str
    """A digest of settings and corpus."""
    settings: Mapping[str, Any]
    runs: tuple[RunRecord, ...]
    summary: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StudyRecord:
    experiment: str
    key: str
    variants: tuple[VariantRecord, ...]
    report: str | None = None
    """The folder of the finished report."""
    tags: Mapping[str, str] = field(default_factory=dict)
    description: str = ""
    report_digest: str | None = None
    """Tells the report from a later one in the same folder. `save` fills it in."""

    def save(self, workdir: Workdir) -> None:
        """Replace the record of this experiment and key. Scores and a report that this one lacks are kept."""
        folder = records_folder(workdir, self.experiment)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            earlier = self.load_all(workdir, self.experiment)
            fields = asdict(self._completed(workdir, earlier))
            if not earlier or digest(asdict(earlier[-1])) != digest(fields):
                write_json(folder / f"{digest(self.key)}.json", {"saved": time.time(), **fields})

    @classmethod
    def load_all(cls, workdir: Workdir, experiment: str | None = None) -> list["StudyRecord"]:
        """The saved records, of one experiment or of all, the newest last."""
        pattern = f"{'*' if experiment is None else digest(experiment)}/*.json"
        saved = [cls._load(path) for path in sorted(mirror_folder(workdir).glob(pattern))]
        return [record for _, record in sorted(saved, key=lambda item: item[0])]

    @classmethod
    def _load(cls, path: Path) -> tuple[float, "StudyRecord"]:
        try:
            fields = read_json(path)
            fields["variants"] = tuple(
                VariantRecord(**variant | {"runs": tuple(RunRecord(**run) for run in variant["runs"])})
                for variant in fields["variants"]
            )
            return fields.pop("saved"), cls(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise AblationError(f"{path} is damaged ({error}). Delete it, and run its study again.") from None

    def _completed(self, workdir: Workdir, earlier: list["StudyRecord"]) -> "StudyRecord":
        variants = [variant for record in earlier for variant in record.variants]
        scored = {(variant.key, run.run_id): run for variant in variants for run in variant.runs if run.metrics}
        summaries = {_summarised(variant): variant.summary for variant in variants if variant.summary}

        def completed(variant: VariantRecord) -> VariantRecord:
            runs = tuple(_scored(workdir, run, scored.get((variant.key, run.run_id))) for run in variant.runs)
            variant = replace(variant, runs=runs)
            return replace(variant, summary=_floats(variant.summary) or summaries.get(_summarised(variant), {}))

        record = replace(self, variants=tuple(map(completed, self.variants)))
        if self.report:
            folder = Path(self.report).absolute()
            return replace(record, report=str(folder), report_digest=report_digest(folder))
        old = next((old for old in earlier if old.key == self.key), self)
        return replace(record, report=old.report, report_digest=old.report_digest)


def mirror_folder(workdir: Workdir) -> Path:
    return workdir.studies / "mirror"


def records_folder(workdir: Workdir, experiment: str) -> Path:
    return mirror_folder(workdir) / digest(experiment)


def report_files(folder: Path) -> dict[str, Path]:
    """A report's files, by their path within it. Whatever else the user keeps there is not ours to upload."""
    paths = sorted(path for pattern in REPORT_FILES for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def report_digest(folder: Path) -> str:
    return digest({name: digest(path.read_bytes()) for name, path in report_files(folder).items()})


def _scored(workdir: Workdir, run: RunRecord, known: RunRecord | None) -> RunRecord:
    """A run's scores, tied to the training that earned them: one that is trained again does not inherit them."""
    if not run.metrics and known is None:
        return run
    token = (workdir.run(run.run_id).description() or {}).get("token")
    if run.metrics:
        return replace(run, metrics=_floats(run.metrics), token=run.token or token)
    return replace(run, metrics=known.metrics, token=token) if known and known.token == token else run


def _summarised(variant: VariantRecord) -> tuple[str, frozenset[tuple[str, str | None]]]:
    """What a summary is a summary of."""
    return variant.key, frozenset((run.run_id, run.token) for run in variant.runs if run.metrics)


def _floats(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items()}
