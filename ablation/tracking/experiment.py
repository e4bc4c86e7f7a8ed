"""One MLflow experiment, and which of its runs mirrors which entry."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from ablation.errors import AblationError
from ablation.files import digest
from ablation.tracking import names, writing
from ablation.tracking.entries import Content, Entry, Listing, report_key, status_of, superseded_folders, token_of
from ablation.tracking.location import Location

ORIGIN = "mlflow.ablation.origin"
"""The work folder. Others may write to the same experiment of a shared server."""
KEY = "mlflow.ablation.key"
EDITION = "mlflow.ablation.edition"
"""Counts the replacements of a run. Only the last edition is live."""
PARENT_KEY = "mlflow.ablation.parent"
PARENT = "mlflow.parentRunId"
NOTE = "mlflow.note.content"
OUR_NOTE = "mlflow.ablation.note"
SUPERSEDED = " (superseded)"
PAGE = 200


@dataclass
class Known:
    """The little that is kept in memory of a run in the store."""

    id: str
    deleted: bool
    status: str
    tags: dict[str, str]

    @classmethod
    def of(cls, run: Run) -> "Known":
        kept = (KEY, EDITION, PARENT_KEY, PARENT, writing.VERSION, "run_id", "token", "superseded")
        tags = {name: run.data.tags.get(name, "") for name in kept}
        return cls(run.info.run_id, run.info.lifecycle_stage == "deleted", run.info.status, tags)

    @property
    def edition(self) -> int:
        return int(self.tags[EDITION])


class Experiment:
    """What the store held when this was made, and what was written through it since. Drop it after an error."""

    def __init__(self, client: MlflowClient, location: Location, name: str, origin: str, pulse: Callable[[], None]):
        self.client, self.workdir, self.origin, self.pulse = client, location.workdir, origin, pulse
        name = writing.run_name(name)
        if (found := client.get_experiment_by_name(name)) is None:
            artifacts = (location.artifacts / digest(name)).as_uri() if location.artifacts else None
            # The kind makes the UI open on the runs, and not on its pages for language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            found = client.get_experiment(client.create_experiment(name, artifacts, kind))
        elif found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        self.id: str = found.experiment_id
        self.tags: dict[str, str] = dict(found.tags)
        self.runs: dict[str, Known] = {}
        for run in sorted(self._search(), key=lambda run: (run.edition, not run.deleted, run.id)):
            if (older := self.runs.get(run.tags[KEY])) and not older.deleted:
                client.delete_run(older.id)
            self.runs[run.tags[KEY]] = run

    @property
    def is_at_rest(self) -> bool:
        return not any(run.status == "RUNNING" and not run.deleted for run in self.runs.values())

    def mirror(self, listing: Listing, audit: bool) -> None:
        """A run folder that cannot be read becomes one of the listing's problems, and holds up no other."""
        for entry in listing.entries:
            try:
                self._mirror(entry, audit)
            except AblationError as error:
                listing.problems.append(str(error))
        superseded = cache(partial(superseded_folders, self.workdir))
        for key in self.runs.keys() - {entry.key for entry in listing.entries}:
            with suppress(AblationError):
                self._retire(self.runs[key], superseded)
        self._describe(listing)

    def _search(self) -> Iterator[Known]:
        page_token, ours = None, f"tags.`{ORIGIN}` = '{self.origin}'"
        while True:
            page = self.client.search_runs([self.id], ours, ViewType.ALL, PAGE, page_token=page_token)
            yield from map(Known.of, page)
            self.pulse()
            if not (page_token := page.token):
                return

    def _mirror(self, entry: Entry, audit: bool) -> None:
        links = {KEY: entry.key}
        if entry.parent:
            links |= {PARENT_KEY: entry.parent, PARENT: self.runs[entry.parent].id}
        key = entry.former_key if entry.key not in self.runs and entry.former_key in self.runs else entry.key
        known = self.runs.get(key)
        whole = links | {writing.VERSION: entry.version}
        if (
            known
            and not (audit or known.deleted)
            and known.status == entry.status
            and whole.items() <= known.tags.items()
        ):
            return
        if (content := entry.read()) is None:
            return
        run = self._run_for(content, known, links)
        writing.write(self.client, run, content, entry.status, links, audit)
        self.client.set_tag(run.info.run_id, writing.VERSION, entry.version)
        self.runs.pop(key, None)
        self.runs[entry.key] = Known.of(self.client.get_run(run.info.run_id))
        self.pulse()

    def _run_for(self, content: Content, known: Known | None, links: dict[str, str]) -> Run:
        """An active run that holds nothing but what belongs to the content."""
        # The list of runs shows the source, and so tells one corpus's variants from another's.
        source = names.texts({"mlflow.source.name": content.tags.get("corpus", "ablation")})
        tags = {ORIGIN: self.origin, EDITION: "1", **source, **links}
        started = int(content.started * 1000) if content.started else None
        if known:
            run = self.client.get_run(known.id)
            deleted = run.info.lifecycle_stage == "deleted"
            if writing.can_grow_into(run, content):
                if deleted:
                    self.client.restore_run(known.id)
                return run
            if not deleted:
                if run.info.status == "RUNNING":
                    writing.set_status(self.client, known.id, "KILLED")
                self.client.delete_run(known.id)
            tags |= writing.users_tags(run) | {EDITION: str(known.edition + 1)}
            started = started or run.info.start_time
        return self.client.create_run(self.id, started, tags, writing.run_name(content.name))

    def _retire(self, run: Known, superseded: Callable[[], Mapping[str, Path]]) -> None:
        """A run that no record lists any more stays, but must not pass for a current or a running one."""
        if run.deleted:
            return
        tags, status = {}, "KILLED" if run.status == "RUNNING" else run.status
        if parent := self.runs.get(run.tags[PARENT_KEY]):
            tags[PARENT] = parent.id
        if run.tags["run_id"]:
            folder = self.workdir.run(run.tags["run_id"])
            if token_of(folder) == run.tags["token"]:
                status = status_of(folder) if folder.records else status
            elif not run.tags["superseded"]:
                moved = superseded().get(run.tags["token"])
                if moved or folder.records:
                    tags |= self._supersede(run, str(moved or "deleted"))
        if status != run.status:
            writing.set_status(self.client, run.id, status)
            run.status = status
        for name, value in tags.items():
            if run.tags.get(name) != value:
                self.client.set_tag(run.id, name, value)
                run.tags[name] = value

    def _supersede(self, run: Known, folder: str) -> dict[str, str]:
        found = self.client.get_run(run.id)
        name = found.info.run_name.removesuffix(SUPERSEDED) + SUPERSEDED
        self.client.update_run(run.id, name=writing.run_name(name))
        # Claimed, so that the mark goes again if the old folder is ever put back.
        return writing.claim(found, {"run_folder": folder, "superseded": "true"})

    def _describe(self, listing: Listing) -> None:
        tags = names.texts(listing.study.tags)
        note = names.shortened(names.literal(listing.study.description), names.VALUE_LENGTH - 200)
        if report := self.runs.get(report_key(listing.study)):
            note = f"[Open the report](#/experiments/{self.id}/runs/{report.id}/artifacts/report.html) {note}"
        present = self.tags.get(NOTE, "")
        users = present and digest(present) not in self.tags.get(OUR_NOTE, "")
        if note != present and not users:
            tags |= {OUR_NOTE: f"{digest(present)} {digest(note)}", NOTE: note}
        for name, value in tags.items():
            if self.tags.get(name) != value:
                self.client.set_experiment_tag(self.id, name, value)
                self.tags[name] = value
