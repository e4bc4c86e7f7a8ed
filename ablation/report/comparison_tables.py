"""The tables with one line per comparison."""

from collections import defaultdict

from ablation.analysis.answer import title
from ablation.analysis.evidence import Evidence
from ablation.analysis.findings import Findings
from ablation.analysis.wording import METRICS, MINUS, counted, in_prose, listed, signed
from ablation.report import cells
from ablation.report.colours import looks
from ablation.report.document import Cell, Column, Table
from ablation.report.scope import scope

COMPARISON = Column("Comparison", prose=True)
MOST_CLASS_ROWS = 25


def primary_table(evidence: Evidence, findings: Findings) -> Table:
    look = looks(evidence)
    noted: dict[str, int] = {}
    rows = []
    for c in findings.family:
        marks = [str(noted.setdefault(flag, len(noted) + 1)) for flag in c.flags]
        rows.append(
            [
                Cell(title(c, evidence.baseline), colour=look[c.variant].colour),
                cells.number(c.pairs, "d"),
                cells.gap(c.difference),
                cells.interval(c.low, c.high),
                cells.interval(c.clips_low, c.clips_high),
                cells.number(c.correlation, ".2f"),
                cells.p_value(c),
                cells.verdict(c, f" ({', '.join(marks)})" if marks else ""),
                cells.number(c.runs_needed, ",d"),
            ]
        )
    columns = [
        COMPARISON,
        Column("Pairs"),
        Column("Difference"),
        Column("seeds", "95 % interval over"),
        Column("seeds and clips", "95 % interval over"),
        Column("r"),
        Column("p (Holm)"),
        Column("Exploratory" if evidence.earlier_looks else "Verdict"),
        Column("Runs needed"),
    ]
    looked = evidence.looks
    caption = (
        f"Seed-paired differences in {in_prose(evidence.primary)}, against {evidence.baseline} unless another is "
        f"named. p is Holm-adjusted over {counted(len(rows), 'comparison')}"
        f"{f' and multiplied by the {looked} looks at the data' if looked > 1 else ''}; the intervals are not "
        "adjusted. r is the correlation of the two sides over seeds. Equivalent means shown to lie within "
        f"±{evidence.margin:g}. Not resolved does not mean equal: the last column says about how many runs "
        f"per variant would resolve a gap of {evidence.margin:g}. {scope(evidence, findings)}"
    )
    notes = [f"({mark}) {flag[0].upper()}{flag[1:]}." for flag, mark in noted.items()]
    notes += [
        f"{title(c, evidence.baseline)} is the interaction: ({c.variant}) {MINUS} ({c.parts[0]}) {MINUS} "
        f"({c.parts[1]}) + ({c.against}). Better means that the two gain more together than the sum of their gains."
        for c in findings.interactions
    ]
    if any(c.diverged for c in findings.family):
        notes.append("A verdict must also hold when the seeds that diverged are given the worst observed score.")
    return Table(caption, columns, rows, notes)


def other_metrics_table(evidence: Evidence, findings: Findings) -> Table:
    by_contrast = defaultdict(list)
    for c in findings.other_metrics:
        by_contrast[c.variant, c.against, c.parts].append(c)
    metrics = list(dict.fromkeys(c.metric for c in findings.other_metrics))
    marks = {"better": " *", "worse": " *", "equivalent": " ≈"}
    look = looks(evidence)
    rows = [
        [
            Cell(title(line[0], evidence.baseline), colour=look[line[0].variant].colour),
            *(
                cells.MISSING
                if c.difference is None
                else Cell(signed(c.difference) + marks.get(c.verdict, ""), c.difference, cells.verdict(c).tone)
                for c in line
            ),
        ]
        for line in by_contrast.values()
        if line[0].pairs
    ]
    caption = (
        "Exploratory: the same differences in the other metrics, Holm-adjusted as one family of "
        f"{len(findings.other_metrics)}. * marks better or worse, and ≈ equivalent within ±{evidence.margin:g}. "
        f"They suggest studies and are no part of the answer. {scope(evidence, findings)}"
    )
    return Table(caption, [COMPARISON, *(Column(METRICS[metric]) for metric in metrics)], rows)


def class_table(evidence: Evidence, findings: Findings) -> Table:
    """The clearest class-wise differences: all that are resolved, or else the five nearest to it."""
    tested = [c for c in findings.by_class if c.p_adjusted is not None]
    tested.sort(key=lambda c: (not c.differs, c.p_adjusted, -abs(c.difference or 0)))
    resolved = sum(c.differs for c in tested)
    look = looks(evidence)
    rows = [
        [
            Cell(c.variant, colour=look[c.variant].colour),
            Cell(c.label or ""),
            cells.gap(c.difference),
            cells.interval(c.low, c.high),
            cells.p_value(c),
            cells.verdict(c),
        ]
        for c in tested[: min(max(resolved, 5), MOST_CLASS_ROWS)]
    ]
    columns = [Column("Variant", prose=True), Column("Class", prose=True)]
    columns += map(Column, ("Difference", "95 % interval", "p (Holm)", "Exploratory"))
    caption = (
        f"Exploratory: the clearest class-wise differences in collar F1 against {evidence.baseline}, Holm-adjusted as "
        f"one family of {len(findings.by_class):,}, of which {resolved:,} came out better or worse. "
        f"All are in results.json. {scope(evidence, findings)}"
    )
    unscored = [label for label in evidence.corpus.classes if label not in findings.classes]
    notes = [f"Left out for want of reference events: {listed(unscored, 20)}."] if unscored else []
    return Table(caption, columns, rows, notes)
