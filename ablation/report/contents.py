"""What a study's report says, and in which order."""

from collections.abc import Sequence

from ablation.analysis.evidence import Evidence
from ablation.analysis.findings import Findings
from ablation.analysis.wording import counted, in_prose
from ablation.report.comparison_tables import class_table, other_metrics_table, primary_table
from ablation.report.document import Block, Bullets, Document, Facts, Paragraph, sections
from ablation.report.figures import Figures
from ablation.report.scope import corpus_name, warnings
from ablation.report.score_tables import ScoreTables


def study_document(evidence: Evidence, findings: Findings, search: Sequence[Block] = ()) -> Document:
    tables, figures = ScoreTables(evidence, findings), Figures(evidence, findings)
    corpus = evidence.corpus
    variants = sum(row.ensemble is None for row in evidence.rows)
    facts = [
        ("Corpus", f"{corpus_name(evidence)}, with {counted(len(corpus.classes), 'class')}"),
        ("Clips", ", ".join(f"{count:,} {part}" for part, count in corpus.clips.items())),
        *([("Credit", corpus.credit)] if corpus.credit else []),
        ("Profile", evidence.profile),
        ("Overrides", " ".join(evidence.overrides) or "none"),
        *evidence.provenance.items(),
    ]
    methods = Paragraph(f"{evidence.methods} {statistics(evidence, findings)}".strip(), "quotation")
    # "paper profile" under a title would read as the paper's settings, when it only means that nothing is scaled.
    scaled = [] if evidence.profile == "paper" else [f"{evidence.profile} profile"]
    return Document(
        title=evidence.title,
        byline=" · ".join([evidence.study, counted(variants, "variant"), corpus_name(evidence), *scaled]),
        warnings=warnings(evidence, findings),
        answer=findings.answer,
        description=evidence.description,
        sections=sections(
            ("Results", [tables.main(), tables.losses(), tables.published()]),
            ("Differences", [primary_table(evidence, findings), *figures.differences()]),
            ("Ranking", [tables.ranking(), *figures.grid()]),
            ("Classes", [*figures.classes(), class_table(evidence, findings)]),
            ("Cost", figures.cost()),
            ("Curves", [*figures.roc(), *figures.learning()]),
            ("Examples", figures.examples()),
            ("Search", search),
            (
                "Scores in detail",
                [*map(tables.detail, tables.headline), tables.further(), other_metrics_table(evidence, findings)],
            ),
            ("Methods", [methods, tables.changes()]),
            ("Provenance", [Facts(facts), Bullets([*evidence.refereeing, *corpus.notes, *evidence.notes])]),
        ),
    )


def statistics(evidence: Evidence, findings: Findings) -> str:
    """The end of the methods paragraph."""
    runs, corpus = evidence.runs, evidence.corpus
    text = [
        f"We planned {counted(len({run.seed for run in runs}), 'run')} of each variant, one per seed, and scored "
        f"them on {corpus.test_scored:,} of {corpus.test_listed:,} listed test clips ({corpus_name(evidence)}).",
        "The scores of a run's student and teacher were averaged, and the run is the unit of every statistic.",
    ]
    if findings.family:
        text += [
            f"Differences in {in_prose(evidence.primary)}, the primary metric, were paired by seed and tested with "
            "two-sided t tests at the 5 % level, Holm-adjusted over "
            f"{counted(len(findings.family), 'planned comparison')}.",
            f"Equivalence within ±{evidence.margin:g} was tested with two one-sided tests, adjusted likewise.",
            "Intervals are unadjusted 95 % t intervals over seeds; a second interval adds the uncertainty from a "
            "paired bootstrap over test clips.",
            "Other metrics and class-wise differences are exploratory, and were adjusted in families of their own.",
        ]
    if diverged := sum(run.state == "diverged" for run in runs):
        text.append(
            f"No seed that diverged ({counted(diverged, 'run')}) was replaced, and each verdict also had to hold with "
            "such runs given the worst score observed in its comparison."
        )
    if evidence.earlier_looks:
        text.append(
            "Runs were added after results had been seen, so p-values were multiplied by the "
            f"{evidence.looks} looks at the data, and all verdicts are exploratory."
        )
    if not findings.finished:
        text.append("The study is unfinished, and these are interim estimates.")
    return " ".join(text)
