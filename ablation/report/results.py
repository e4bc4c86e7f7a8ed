"""results.json: every number of a report, for scripts."""

import json
from dataclasses import asdict
from typing import Any

from ablation.analysis.evidence import Evidence, NetworkResult, Row, RunResult
from ablation.analysis.findings import Findings
from ablation.report.scope import warnings

CLASS_FIELDS = ("variant", "against", "metric", "pairs", "difference", "low", "high", "p_adjusted", "verdict")


def results(evidence: Evidence, findings: Findings) -> dict[str, Any]:
    networks = [(row, run, network) for row in evidence.rows for run in row.runs for network in run.networks]
    return {
        "synthetic_demo": evidence.corpus.synthetic_demo,
        "warnings": warnings(evidence, findings),
        "study": evidence.study,
        "title": evidence.title,
        "answer": findings.answer,
        "finished": findings.finished,
        "profile": evidence.profile,
        "overrides": evidence.overrides,
        "corpus": asdict(evidence.corpus),
        "baseline": evidence.baseline,
        "primary": evidence.primary,
        "margin": evidence.margin,
        "earlier_looks": evidence.earlier_looks,
        "comparisons": [vars(c) for c in findings.comparisons],
        "interactions": [vars(c) for c in findings.interactions],
        "ranking": findings.ranking,
        "summaries": {
            name: {metric: vars(summary) for metric, summary in summaries.items()}
            for name, summaries in findings.summaries.items()
        },
        "variants": [_variant(row, findings) for row in evidence.rows],
        "runs": [_run(row, run) for row in evidence.rows if row.ensemble is None for run in row.runs],
        "networks": [_scores(row, run, network) for row, run, network in networks if row.ensemble is None],
        "ensembles": [_scores(row, run, network) for row, run, network in networks if row.ensemble is not None],
        "validation": [_identity(row, run, network) | dict(network.validation) for row, run, network in networks],
        "exploratory": {
            "other_metrics": [vars(c) for c in findings.other_metrics],
            "by_class": [
                {"class": c.label} | {field: getattr(c, field) for field in CLASS_FIELDS} for c in findings.by_class
            ],
        },
        "notes": [*findings.notes, *evidence.notes],
        "refereeing": evidence.refereeing,
        "provenance": dict(evidence.provenance),
    }


def as_json(value: dict[str, Any]) -> str:
    """Strict JSON, in which a number that is undefined is null."""
    defined = json.loads(json.dumps(value, default=dict), parse_constant=lambda _: None)
    return json.dumps(defined, indent=1, ensure_ascii=False) + "\n"


def _identity(row: Row, run: RunResult, network: NetworkResult) -> dict[str, Any]:
    return {"variant": row.name, "seed": run.seed, "network": network.network}


def _scores(row: Row, run: RunResult, network: NetworkResult) -> dict[str, Any]:
    by_class = {f"class_{metric}": scores for metric, scores in network.test_by_class.items()}
    return {
        **_identity(row, run, network),
        "epoch": network.epoch,
        "test_set": run.test_set,
        **network.test,
        **by_class,
    }


def _run(row: Row, run: RunResult) -> dict[str, Any]:
    setup = {key: value for key, value in vars(run.conditions).items() if key != "code"} if run.conditions else {}
    facts = {"seed": run.seed, "ids": run.run_ids, "state": run.state, "seconds": run.seconds, "error": run.error}
    return {"variant": row.name, **facts, **setup}


def _variant(row: Row, findings: Findings) -> dict[str, Any]:
    timing = findings.timings.get(row.name)
    return {
        "name": row.name,
        "parameters": row.parameters,
        "macs": row.macs,
        "seconds": timing and timing.seconds,
        "seconds_comparable": timing and timing.comparable,
        "ensemble": row.ensemble,
        "changes": row.changes,
        "axes": row.axes,
        "published": row.published,
        "settings": row.settings,
    }
