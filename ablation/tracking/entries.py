"""What an experiment should hold, from its saved records and the run folders. Knows nothing of mlflow."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ablation.errors import AblationError
from ablation.files import digest
from ablation.runs.folder import History, RunFolder
from ablation.runs.workdir import Workdir
from ablation.tracking.record import RunRecord, StudyRecord, VariantRecord, report_digest, report_files

LARGEST_RECORD_BYTES = 20_000_000  # a user's module can print without end
STATUS = {"pending": "KILLED", "running": "RUNNING", "done": "FINISHED", "failed": "FAILED", "diverged": "FAILED"}


@dataclass(frozen=True)
class Content:
    name: str
    tags: Mapping[str, Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    history: History = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    started: float | None = None
    ended: float | None = None


@dataclass(frozen=True)
class Entry:
    """One MLflow run. Listing it is cheap; its content is read only when its version is new to the store."""

    key: str
    version: str
    status: str
    read: Callable[[], Content | None]
    parent: str | None = None
    former_key: str | None = None
    """A run that fails before it has a token is the same run once it has one."""


@dataclass
class Listing:
    """The entries of one experiment, each parent before its runs."""

    study: StudyRecord
    """The newest record."""
    entries: list[Entry] = field(default_factory=list)
    runs: int = 0
    problems: list[str] = field(default_factory=list)

    @property
    def version(self) -> str:
        entries = [(entry.key, entry.version) for entry in self.entries]
        return digest([self.study.key, self.study.description, self.study.tags, entries])


def list_entries(workdir: Workdir, records: Sequence[StudyRecord]) -> Listing:
    listing = Listing(records[-1])
    for slot, (study, variant) in _variants(records).items():
        shared = digest([variant.name, variant.settings, variant.tags, study.tags])
        runs, outdated = [], False
        for run in variant.runs:
            folder = workdir.run(run.run_id)
            try:
                token = token_of(folder)
                outdated |= run.token not in (None, token)
                if files := file_versions(folder.records):
                    status = status_of(folder)
                    version = digest([shared, vars(run), status, files, str(folder.path)])
                    read = partial(_run_content, study, variant, run, folder, token)
                    name = f"{slot}/{run.run_id}/"
                    runs.append(Entry(name + token, version, status, read, parent=slot, former_key=name))
            except AblationError as error:
                listing.problems.append(str(error))
        summary = {} if outdated else variant.summary
        tags = {**study.tags, **variant.tags, "kind": "variant", "variant": variant.name, "variant_key": variant.key}
        content = Content(variant.name, tags | {"planned_runs": len(variant.runs)}, variant.settings, summary)
        status = _variant_status([run.status for run in runs], len(variant.runs))
        version = digest([shared, summary, status, len(variant.runs)])
        listing.entries += [Entry(slot, version, status, partial(replace, content)), *runs]
        listing.runs += len(runs)
    listing.entries += [
        Entry(
            report_key(study),
            digest([study.report_digest, study.report, study.tags]),
            "FINISHED",
            partial(_report, study),
        )
        for study in records
        if study.report
    ]
    return listing


def report_key(study: StudyRecord) -> str:
    return f"report/{study.key}"


def token_of(folder: RunFolder) -> str:
    return str((folder.description() or {}).get("token", ""))


def superseded_folders(workdir: Workdir) -> dict[str, Path]:
    """Where each training went that gave way to a new one, by its token."""
    folders = {}
    for description in workdir.superseded.rglob("run.json"):
        with suppress(AblationError):
            folders[token_of(RunFolder(description.parent))] = description.parent
    return folders


def status_of(folder: RunFolder) -> str:
    state = folder.state()
    return "FAILED" if state == "done" and folder.failure() else STATUS[state]  # scoring can fail after training


def file_versions(paths: Iterable[Path]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for path in paths:
        with suppress(FileNotFoundError):  # a worker clears the failure of the attempt before it
            status = path.stat()
            versions[str(path)] = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
    return versions


def _variants(records: Iterable[StudyRecord]) -> dict[str, tuple[StudyRecord, VariantRecord]]:
    """Every variant that the experiment has had, as its newest record tells it, with all the runs that it has had."""
    variants: dict[str, tuple[StudyRecord, VariantRecord]] = {}
    for study in records:
        for slot, variant in _slots(study):
            earlier = variants[slot][1].runs if slot in variants else ()
            runs = {run.run_id: run for run in earlier if run.metrics} | {run.run_id: run for run in variant.runs}
            variants[slot] = study, replace(variant, runs=tuple(runs.values()))
    return variants


def _slots(study: StudyRecord) -> Iterator[tuple[str, VariantRecord]]:
    """A name for each variant that outlives a rename, and that tells apart variants with the same key."""
    seen: Counter[str] = Counter()
    for variant in study.variants:
        seen[variant.key] += 1
        yield f"variant/{variant.key}/{seen[variant.key]}", variant


def _variant_status(started: Sequence[str], planned: int) -> str:
    for status in ("RUNNING", "KILLED"):
        if status in started:
            return status
    if len(started) < planned:
        return "SCHEDULED"
    return "FAILED" if set(started) == {"FAILED"} else "FINISHED"


def _run_content(
    study: StudyRecord, variant: VariantRecord, run: RunRecord, folder: RunFolder, token: str
) -> Content | None:
    description, attempts = folder.description() or {}, folder.attempts()
    result, failure, history = folder.result(), folder.failure(), folder.history()
    if token_of(folder) != token:
        return None  # retrained since it was listed
    tags: dict[str, Any] = {**study.tags, **variant.tags, **run.tags}
    tags |= {"kind": "run", "variant": variant.name, "run_id": run.run_id, "run_folder": str(folder.path)}
    tags |= {"token": token} if token else {}
    tags |= _provenance(attempts)
    if failure:
        tags |= {"failure": failure.cause, "diverged": failure.diverged}
    if result:
        tags |= {"best_epochs": result.best, "training_seconds": round(result.seconds, 1)}
    if warnings := folder.warnings():
        tags["warnings"] = "\n".join(warnings)
    records = {path: path.stat() for path in folder.records}
    return Content(
        name=f"{variant.name} seed {run.seed}",
        tags=tags,
        params={**variant.settings, "seed": run.seed},
        metrics=run.metrics if run.token in (None, token) else {},
        history=history,
        files={path.name: path for path, status in records.items() if status.st_size <= LARGEST_RECORD_BYTES},
        started=description.get("created"),
        ended=result.finished if result else max((status.st_mtime for status in records.values()), default=None),
    )


def _provenance(attempts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Where the attempts of a run differ, a tag lists every value."""
    if not attempts:
        return {}
    facts = [
        {name: attempt.get(name) for name in ("host", "device", "precision", "threads", "commit")}
        | {"code": digest(attempt.get("code"))}
        | {f"version.{name}": version for name, version in attempt.get("versions", {}).items()}
        for attempt in attempts
    ]
    values = {name: [str(fact[name]) for fact in facts if fact.get(name) is not None] for name in facts[-1]}
    return {"attempts": len(attempts)} | {name: ", ".join(dict.fromkeys(seen)) for name, seen in values.items() if seen}


def _report(study: StudyRecord) -> Content | None:
    """None if the folder is gone, or holds another report by now."""
    folder = Path(study.report or "")
    files = report_files(folder)
    if not files or report_digest(folder) != study.report_digest:
        return None
    return Content("Report", {**study.tags, "kind": "report", "report_folder": str(folder)}, files=files)
