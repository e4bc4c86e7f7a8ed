"""A study's report, as a folder of files."""

from dataclasses import asdict
from pathlib import Path

from ablation.analysis.evidence import Evidence
from ablation.analysis.findings import Findings
from ablation.report.contents import study_document
from ablation.report.exports import as_csv, as_latex, as_markdown
from ablation.report.results import as_json, results
from ablation.report.score_tables import ScoreTables
from ablation.report.search import SearchFacts, search_blocks
from ablation.report.typeset import write_document


def write_report(evidence: Evidence, findings: Findings, folder: Path, search: SearchFacts | None = None) -> None:
    """Fills an existing, empty folder. `search` is the search that proposed this study's settings."""
    document = study_document(evidence, findings, search_blocks(search) if search else ())
    table = ScoreTables(evidence, findings).main()
    numbers = results(evidence, findings) | ({"search": asdict(search)} if search else {})
    (folder / "results.json").write_text(as_json(numbers), encoding="utf-8")
    (folder / "table.tex").write_text(as_latex(table, document.warnings), encoding="utf-8")
    (folder / "table.md").write_text(as_markdown(table, document.warnings), encoding="utf-8")
    # Without the byte-order mark, Excel reads UTF-8 as a local code page.
    (folder / "table.csv").write_text(as_csv(evidence, findings), encoding="utf-8-sig", newline="")
    write_document(document, folder)
