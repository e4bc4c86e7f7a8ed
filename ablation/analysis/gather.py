"""Puts together all that a report may say about a study."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ablation.analysis.collect import Collector
from ablation.analysis.evidence import CorpusFacts, Evidence, Row
from ablation.analysis.examples import choose_examples
from ablation.analysis.looks import Looks
from ablation.analysis.methods import methods, metrics_note
from ablation.analysis.scores import Scoring
from ablation.data.corpus import Corpus
from ablation.data.dataset import feature_notes
from ablation.data.parallel import Progress
from ablation.runs.provenance import changed_settings
from ablation.runs.workdir import Workdir
from ablation.study.costs import VariantCost
from ablation.study.plan import Plan

EXAMPLE_ROWS = 3


def gather(
    plan: Plan, corpus: Corpus, costs: Mapping[str, VariantCost], workdir: Workdir, progress: Progress | None = None
) -> Evidence:
    """Scores and statistics' inputs. `illustrate` adds what only a written report needs."""
    study, spec, baseline = plan.study, plan.study.spec, plan.baseline
    selection, metrics = baseline.selection, baseline.variant.settings.evaluation.metrics
    rows = Collector(plan, workdir.scores).rows(costs, corpus.is_desed, progress)
    quoted = spec.published if any(row.published for row in rows) else None
    return Evidence(
        study=study.outline.path.stem,
        title=spec.title or study.outline.path.stem,
        description=spec.description,
        baseline=baseline.name,
        rows=rows,
        corpus=CorpusFacts(
            name=corpus.name,
            synthetic_demo=corpus.synthetic_demo,
            classes=selection.classes,
            clips={name.replace("_", " "): len(part) for name, part in selection.parts.items() if len(part)},
            test_scored=len(selection.test),
            test_listed=selection.test.listed,
            notes=corpus_notes(plan),
            credit=corpus.credit,
        ),
        methods=methods(baseline),
        profile=study.profile,
        overrides=study.outline.shown_overrides,
        primary=spec.primary,
        margin=spec.margin,
        pairs=study.kept(spec.compare),
        interactions=study.kept(spec.interactions),
        earlier_looks=Looks(plan, workdir.looks).earlier(),
        published_source=quoted.source if quoted else None,
        published_best_of=quoted.best_of if quoted else None,
        roc_limits={name: scenario.max_efpr for name, scenario in metrics.scenarios.items()},
        provenance=_provenance(plan),
        notes=(*twin_notes(plan), *filter(None, [metrics_note(baseline).strip()]), *_run_notes(plan)),
    )


def illustrate(evidence: Evidence, plan: Plan, workdir: Workdir) -> Evidence:
    """Add the official tools' confirmation, and example clips."""
    rows = sorted(evidence.rows, key=lambda row: row.name != evidence.baseline)
    shown = {row.name: found for row in rows if (found := _first_teacher(row, plan, workdir))}
    if not shown:
        return evidence
    name, (seed, first) = next(iter(shown.items()))
    test = first.part
    alike = [row for row, (_, own) in shown.items() if own.part.label_digest == test.label_digest]
    scorings = {row: shown[row][1] for row in [name, *alike[1:][1 - EXAMPLE_ROWS :]]}
    return replace(
        evidence,
        refereeing=(f"The refereed network is the teacher of {name}, seed {seed}.", *first.refereed()),
        examples=choose_examples(test, plan.baseline.settings.features, scorings),
    )


def _first_teacher(row: Row, plan: Plan, workdir: Workdir) -> tuple[int, Scoring] | None:
    lineup = plan.lineups[row.name]
    for run, repeat in zip(row.runs, lineup.repeats, strict=True):
        if run.networks:
            return run.seed, Collector(plan, workdir.scores).scoring(lineup, repeat, "teacher", "test")
    return None


def corpus_notes(plan: Plan) -> tuple[str, ...]:
    used = {(id(own.selection), own.settings.features): own for own in plan.variants.values()}.values()
    notes = (note for own in used for note in own.selection.notes + feature_notes(own.selection, own.settings.features))
    return tuple(dict.fromkeys(notes))


def twin_notes(plan: Plan) -> tuple[str, ...]:
    first: dict[str, str] = {}
    return tuple(
        f"{own.name} has the same settings as {twin} here, so the two share their runs."
        for own in plan.variants.values()
        if (twin := first.setdefault(own.key, own.name)) != own.name
    )


def _run_notes(plan: Plan) -> Iterator[str]:
    for own in plan.variants.values():
        stored = (description["settings"] for run in own.runs if (description := run.folder.description()))
        if edited := sorted({key for settings in stored for key in changed_settings(settings, own.resolved)}):
            yield f"The default of {', '.join(edited)} has been edited: the scores of {own.name} are of the old one."
        for run in own.runs:
            for warning in run.folder.warnings():
                yield f"{own.name}, seed {run.seed}: {warning.replace(str(run.folder.path), run.folder.id)}"


def _provenance(plan: Plan) -> dict[str, str]:
    attempts = [attempt for _, run in plan.runs() for attempt in run.folder.attempts()]
    seeds = plan.study.seeds
    facts = {
        "Study file": [plan.study.outline.path.name],
        "Seeds": [f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else str(seeds[0])],
        "Training clips (digest)": [own.selection.training_digest for own in plan.variants.values()],
        "Commit": [attempt["commit"] for attempt in attempts if attempt["commit"]],
        "Versions": [", ".join(map(" ".join, attempt["versions"].items())) for attempt in attempts],
        "Devices": [f"{a['device']}, {a['precision']}, threads: {a['threads']}" for a in attempts],
        "Own modules (digest)": [
            f"{name} {code}" for own in plan.variants.values() for name, code in own.training["modules"].items()
        ],
    }
    return {label: "; ".join(sorted(set(values))) for label, values in facts.items() if values}
