"""A document as HTML, as PDF and as figure files.

Text reaches Typst as JSON data and HTML through autoescaping, so none of it is ever read as markup.
"""

import base64
import json
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

import jinja2
import typst

from ablation.report import fonts
from ablation.report.document import Document

TEMPLATES = files("ablation.report") / "templates"
PNG_DPI = 200
Format = Literal["pdf", "png"]


def write_document(document: Document, folder: Path) -> None:
    """Writes report.html, report.pdf and figures/."""
    faces = fonts.font_faces("".join(picture.svg for picture in document.pictures))
    (folder / "report.html").write_text(_page().render(document=document, faces=faces), encoding="utf-8")
    (folder / "report.pdf").write_bytes(_compiled("report.typ", "pdf", document=json.dumps(asdict(document))))
    (folder / "figures").mkdir(exist_ok=True)
    for picture in document.pictures:
        for suffix in ("pdf", "png"):
            content = converted(picture.svg, suffix, " ".join(document.warnings))
            (folder / "figures" / f"{picture.name}.{suffix}").write_bytes(content)


def converted(svg: str, suffix: Format, warning: str = "") -> bytes:
    """Typst turns one drawing into either format far faster than matplotlib would draw it again."""
    return _compiled("figure.typ", suffix, svg=svg, warning=warning)


def _compiled(template: str, suffix: Format, **inputs: str) -> bytes:
    content = _compiler().compile((TEMPLATES / template).read_bytes(), format=suffix, ppi=PNG_DPI, sys_inputs=inputs)
    assert isinstance(content, bytes), "only a PNG of several pages comes as a list"
    return content


@cache
def _compiler() -> typst.Compiler:
    """It also finds the machine's fonts, which serve the scripts that ours lack."""
    return typst.Compiler(root=str(TEMPLATES), font_paths=[fonts.FOLDER])


@cache
def _page() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ablation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    return environment.get_template("report.html")


def _embedded(svg: str, faces: str) -> str:
    """An image cannot see the page's fonts, so each holds its own."""
    return base64.b64encode(svg.replace("</style>", f"{faces}</style>", 1).encode()).decode()
