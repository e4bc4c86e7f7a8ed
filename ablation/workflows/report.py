"""A study's report, from whatever has finished. It is written again only when something in it would change."""

import shutil
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path

import typst
from filelock import FileLock

from ablation.analysis.evidence import Evidence
from ablation.analysis.findings import Findings, judge
from ablation.analysis.gather import gather, illustrate
from ablation.analysis.looks import Looks
from ablation.files import digest
from ablation.runs.provenance import code_digest
from ablation.tracking.record import StudyRecord
from ablation.workflows.delivery import deliver
from ablation.workflows.records import study_record
from ablation.workflows.workspace import Workspace


@dataclass(frozen=True)
class Reported:
    folder: Path
    evidence: Evidence
    findings: Findings
    record: StudyRecord

    @property
    def failed(self) -> int:
        """The runs that failed or diverged."""
        return len({run.run_ids for run in self.evidence.runs if run.state in ("failed", "diverged")})


def destination(space: Workspace, out: str | Path | None) -> Path:
    return Path("reports", space.study.name) if out is None else Path(out).expanduser()


def assess(space: Workspace) -> tuple[Evidence, Findings]:
    evidence = gather(space.plan, space.corpus, space.costs(), space.workdir, space.observer.progress)
    return evidence, judge(evidence)


def write(space: Workspace, out: Path) -> Reported:
    evidence, findings = assess(space)
    if findings.finished:
        Looks(space.plan, space.workdir.looks).record()

    def draw(folder: Path) -> None:
        from ablation.report.write import write_report

        write_report(illustrate(evidence, space.plan, space.workdir), findings, folder)

    done = {run_id for row in evidence.rows for run in row.runs if run.networks for run_id in run.run_ids}
    tokens = {description["token"] for run_id in done if (description := space.workdir.run(run_id).description())}
    kept = publish(space, _subject(space), _stamp(evidence, findings), draw, out, tokens)
    return Reported(out, evidence, findings, study_record(space, (evidence, findings, kept)))


def publish(
    space: Workspace,
    subject: str,
    stamp: str,
    draw: Callable[[Path], None],
    out: Path,
    trainings: Set[str] = frozenset(),
) -> Path:
    """Draw a report unless the one with this stamp is there, deliver it, and return the work folder's copy."""
    stamp = digest([stamp, typst.Fonts().families()])  # a font that was installed since may fill in missing letters
    # The work folder keeps the report's own copy, which is the one that MLflow gets.
    reports = space.workdir.studies / "reports"
    kept = reports / subject
    with FileLock(reports / f".{subject}.lock"):
        if not (kept / f".{stamp}").exists():
            space.observer.progress("Writing the report", 0, 1)
            draft = reports / f".{subject}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            draw(draft)
            (draft / f".{stamp}").touch()
            shutil.rmtree(kept, ignore_errors=True)
            draft.rename(kept)
            space.observer.progress("Writing the report", 1, 1)
        if aside := deliver(kept, out, subject, trainings, reports):
            space.observer.note(f"Moved the earlier report to {aside}.")
    return kept


def _subject(space: Workspace) -> str:
    """Names the settings and the corpus that a report is of."""
    rows = {
        name: [[[own.key, own.selection.test.label_digest] for own in lineup.variants], len(lineup.repeats), lineup.top]
        for name, lineup in space.plan.lineups.items()
    }
    spec, seeds = space.study.spec, space.study.seeds
    question = space.study.baseline.name, spec.primary, spec.margin, spec.compare, spec.interactions
    return digest([space.study.name, rows, seeds.start, seeds.stop, question])


def _stamp(evidence: Evidence, findings: Findings) -> str:
    """Names all that a report shows, and the code that shows it. Every score is in the evidence's `repr`."""
    return digest([repr(evidence), findings.answer, code_digest("analysis/", "report/", "scoring/")])
