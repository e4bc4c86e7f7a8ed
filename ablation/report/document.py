"""One description of a report, from which both the HTML and the PDF are made. Every string is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["plain", "quiet", "good", "bad", "same"]


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """What the column is sorted by, where that is not the text."""
    tone: Tone = "plain"
    colour: str | None = None
    """A variant's colour, shown as a dot before its name."""


@dataclass(frozen=True)
class Column:
    title: str
    group: str = ""
    """A heading that neighbouring columns share."""
    prose: bool = False
    """Set flush left and free to wrap. Other columns hold numbers."""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    kind: str = field(default="table", init=False)
    groups: list[tuple[str, int]] = field(default_factory=list, init=False)
    """Each shared heading with the columns that it spans; empty where there are none."""

    def __post_init__(self) -> None:
        if any(column.group for column in self.columns):
            for column in self.columns:
                span = self.groups.pop()[1] if self.groups and self.groups[-1][0] == column.group else 0
                self.groups.append((column.group, span + 1))


@dataclass(frozen=True)
class Picture:
    name: str
    """The stem of its files under figures/."""
    svg: str
    caption: str
    kind: str = field(default="picture", init=False)


@dataclass(frozen=True)
class Paragraph:
    text: str
    kind: Literal["paragraph", "quotation"] = "paragraph"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    kind: str = field(default="bullets", init=False)


@dataclass(frozen=True)
class Facts:
    items: Sequence[tuple[str, str]]
    kind: str = field(default="facts", init=False)


Block = Table | Picture | Paragraph | Bullets | Facts


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    byline: str
    warnings: Sequence[str]
    """What a reader must know before any number."""
    answer: str
    description: str
    sections: Sequence[Section]

    @property
    def pictures(self) -> list[Picture]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Picture)]


def sections(*candidates: tuple[str, Sequence[Block]]) -> list[Section]:
    """The sections that have something to show, without their empty tables and lists."""

    def filled(block: Block) -> bool:
        if isinstance(block, Table):
            return bool(block.rows)
        return bool(block.items) if isinstance(block, Bullets | Facts) else True

    return [Section(title, kept) for title, blocks in candidates if (kept := list(filter(filled, blocks)))]
