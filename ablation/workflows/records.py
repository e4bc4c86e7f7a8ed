"""A study as the plain values that the MLflow mirror is handed."""

from pathlib import Path

from ablation.analysis.evidence import Evidence, RunResult
from ablation.analysis.findings import Findings
from ablation.analysis.wording import HEADLINE
from ablation.files import digest
from ablation.study.plan import Lineup
from ablation.tracking.record import RunRecord, StudyRecord, VariantRecord
from ablation.workflows.workspace import Workspace


def corpus_tags(space: Workspace) -> dict[str, str]:
    corpus = "synthesised demo corpus, not DESED" if space.study.synthesised else space.corpus.name
    return {"profile": space.study.profile, "corpus": corpus}


def study_record(space: Workspace, results: tuple[Evidence, Findings, Path] | None = None) -> StudyRecord:
    tags = corpus_tags(space)
    scored = {row.name: row.runs for row in results[0].rows} if results else {}
    variants = []
    for name, lineup in space.plan.lineups.items():
        own = lineup.variants[0]
        metrics = {run.seed: _metrics(run) for run in scored.get(name, ())}
        runs = tuple(RunRecord(run.seed, run.folder.id, metrics.get(run.seed, {}), tags) for run in own.runs)
        summary = _summary(results[1], name) if results else {}
        if lineup.is_ensemble:
            members = {"ensemble": {"variants": [member.name for member in lineup.variants], "top": lineup.top}}
            variants.append(VariantRecord(name, _key(lineup), members, (), summary, tags))
        else:
            variants.append(VariantRecord(name, own.key, own.resolved, runs, summary, tags))
    report = str(results[2]) if results else None
    key = digest([[variant.key for variant in variants]])
    return StudyRecord(space.study.name, key, tuple(variants), report, tags, space.study.spec.title or "")


def _key(lineup: Lineup) -> str:
    return digest([[own.key for own in lineup.variants], len(lineup.repeats[0]), lineup.top])


def _metrics(run: RunResult) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for own in run.networks:
        metrics |= {f"test/{own.network}/{metric}": value for metric, value in own.test.items()}
        metrics |= {f"validation/{own.network}/{metric}": value for metric, value in own.validation.items()}
        for metric in HEADLINE:
            metrics |= {f"test/{own.network}/{metric}/{label}": v for label, v in own.test_by_class[metric].items()}
    return metrics


def _summary(findings: Findings, name: str) -> dict[str, float]:
    return {
        f"test/{metric}/{figure}": value
        for metric, summary in findings.summaries[name].items()
        for figure in ("mean", "sd", "low", "high", "student", "teacher", "best", "runs")
        if summary.runs and (value := getattr(summary, figure)) is not None
    }
