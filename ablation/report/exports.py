"""The main table as LaTeX, Markdown and CSV, in each of which a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ablation.analysis.evidence import Evidence
from ablation.analysis.findings import Findings
from ablation.analysis.wording import MINUS
from ablation.report.document import Table
from ablation.report.scope import DEMO, corpus_name

LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a row these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
        "-": "{-}",
        "±": r"$\pm$",
        MINUS: "$-$",
        "\N{EN DASH}": "--",
        "\N{DAGGER}": r"$^\dagger$",
    }
)
STATISTICS = ("mean", "sd", "low", "high", "student", "teacher", "best")


def as_latex(table: Table, warnings: Sequence[str]) -> str:
    def text(plain: str) -> str:
        return _one_line(plain).translate(LATEX)

    def line(texts: Iterable[str]) -> str:
        return " & ".join(texts) + r" \\"

    rules, start = [], 1
    for title, span in table.groups:
        if title:
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    lines = [
        *(f"% {_one_line(warning)}" for warning in warnings),
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{text(' '.join([*warnings, table.caption, *table.notes]))}}}",
        rf"\begin{{tabular}}{{{''.join('l' if column.prose else 'r' for column in table.columns)}}}",
        r"\toprule",
        line(rf"\multicolumn{{{span}}}{{c}}{{{text(title)}}}" for title, span in table.groups),
        " ".join(rules),
        line(text(column.title) for column in table.columns),
        r"\midrule",
        *(line(text(cell.text) for cell in row) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(table: Table, warnings: Sequence[str]) -> str:
    def text(plain: str) -> str:
        # Not every renderer honours a backslash before "<", and all of them read entities.
        escaped = re.sub(r"[\\`*_\[\]|$#~]", r"\\\g<0>", _one_line(plain))
        return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    rows = [
        [text(f"{column.group} {column.title}") for column in table.columns],
        [":--" if column.prose else "--:" for column in table.columns],
        *([text(cell.text) for cell in row] for row in table.rows),
    ]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    paragraphs = [*(f"**{text(warning)}**" for warning in warnings), grid, *map(text, [table.caption, *table.notes])]
    return "\n\n".join(paragraphs) + "\n"


def as_csv(evidence: Evidence, findings: Findings) -> str:
    """Unrounded numbers, one to a cell. What a caption would say is in columns, so that any reader loads the file."""
    corpus = evidence.corpus
    records: list[dict[str, object]] = []
    for row in evidence.rows:
        timing = findings.timings.get(row.name)
        records.append(
            {
                **({"synthetic_demo": DEMO} if corpus.synthetic_demo else {}),
                "variant": row.name,
                "parameters": row.parameters,
                "macs": row.macs,
                "seconds": timing and timing.seconds,
                "seconds_comparable": timing and timing.comparable,
                "runs": len(findings.pooled[row.name]),
                "runs_planned": len(row.runs),
                **{
                    f"{metric}_{statistic}": getattr(summary, statistic)
                    for metric, summary in findings.summaries[row.name].items()
                    for statistic in STATISTICS
                },
                "ensemble": row.ensemble,
                "corpus": corpus_name(evidence),
                "test_clips_scored": corpus.test_scored,
                "test_clips_listed": corpus.test_listed,
                "profile": evidence.profile,
                "overrides": " ".join(evidence.overrides),
                "notes": " ".join(findings.notes),
            }
        )
    file = io.StringIO()
    csv.writer(file).writerows([records[0], *(map(_inert, record.values()) for record in records)])
    return file.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def _one_line(text: str) -> str:
    return " ".join(text.split())
