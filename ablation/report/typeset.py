"""A document as HTML, as PDF and as figure files.

Text reaches Typst as JSON data and HTML through autoescaping, so none of it is ever read as markup.
"""

import base64
import json
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib
import typst

from ablation.report.document import Document

TEMPLATES = files("ablation.report") / "templates"
PNG_DPI = 200
LONE_FIGURE = b"#set page(width: auto, height: auto, margin: 0pt)\n#image(bytes(sys.inputs.svg))"


def write_document(document: Document, folder: Path) -> None:
    """Writes report.html, report.pdf and figures/."""
    (folder / "report.html").write_text(_page().render(document=document), encoding="utf-8")
    _compiler().compile(
        input=(TEMPLATES / "report.typ").read_bytes(),
        output=folder / "report.pdf",
        sys_inputs={"document": json.dumps(asdict(document))},
    )
    (folder / "figures").mkdir(exist_ok=True)
    for picture in document.pictures:
        for suffix in ("pdf", "png"):
            convert(picture.svg, folder / "figures" / f"{picture.name}.{suffix}", png=suffix == "png")


def convert(svg: str, path: Path, *, png: bool) -> None:
    """Typst turns one drawing into either format far faster than matplotlib would draw it again."""
    content = _compiler().compile(
        input=LONE_FIGURE, format="png" if png else "pdf", ppi=PNG_DPI, sys_inputs={"svg": svg}
    )
    assert isinstance(content, bytes), "a figure is one page"
    path.write_bytes(content)


@cache
def _compiler() -> typst.Compiler:
    fonts = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    return typst.Compiler(root=str(TEMPLATES), font_paths=[fonts], ignore_system_fonts=True)


@cache
def _page() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ablation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.get_template("report.html")
