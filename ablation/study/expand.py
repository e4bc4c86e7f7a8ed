"""Lists a study's variants: those written out, and those that one line stands for."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ablation.errors import InputError
from ablation.study.changes import REMOVED, Change, changes_in, split, value_at
from ablation.study.naming import short_keys, spell, spell_blocks
from ablation.study.settings import Placements, StudyFile
from ablation.training.settings import Augmentation
from ablation.yamlfile import Document, Keys

MAX_RUNS = 10_000
ATTENTION = ("model", "attention")


@dataclass(frozen=True)
class Draft:
    """A variant as the changes that it makes to the study's settings."""

    name: str
    where: str
    changes: tuple[Change, ...] = ()
    axes: Mapping[str, str] = field(default_factory=dict)


def last_with(documents: Sequence[Document], *keys: str) -> Document:
    """The file whose word counts for a key."""
    return next((document for document in reversed(documents) if keys in document.lines), documents[-1])


def expand(spec: StudyFile, documents: Sequence[Document], tree: Mapping[str, Any]) -> tuple[dict[str, Draft], str]:
    """The variants by name, and the baseline's name. `tree` is the settings that they all start from."""
    placements = spec.placements if isinstance(spec.placements, list) else [spec.placements]
    _refuse_too_many(spec, placements, documents, tree)
    drafts = [
        Draft(
            name,
            last_with(documents, "variants", name).where("variants", name),
            tuple(
                change
                for document in documents
                for change in changes_in((document.value.get("variants") or {}).get(name), document, ("variants", name))
            ),
        )
        for name in spec.variants
    ]
    generates = spec.orderings or placements or spec.leave_one_out
    wants_plain = spec.baseline == "baseline" or (spec.baseline is None and not drafts and (generates or not spec.grid))
    if wants_plain and "baseline" not in spec.variants:
        drafts.insert(0, Draft("baseline", documents[-1].name))
    drafts += _orderings(spec.orderings, last_with(documents, "orderings"))
    for index, placement in enumerate(placements):
        origin: Keys = ("placements", index) if isinstance(spec.placements, list) else ("placements",)
        drafts += _placements(placement, last_with(documents, "placements"), origin, tree)
    drafts += _grid(spec.grid, documents)

    names = [draft.name for draft in drafts]
    baseline = spec.baseline if spec.baseline is not None else "baseline" if "baseline" in names else names[0]
    if baseline in names:
        drafts += _without(spec.leave_one_out, last_with(documents, "leave_one_out"), drafts[names.index(baseline)])

    named: dict[str, Draft] = {}
    for draft in drafts:
        if not draft.name.strip() or not draft.name.isprintable():
            raise InputError(f"{draft.where}: a variant needs a name, on one line.")
        if draft.name in named:
            raise InputError(f'{draft.where}: the variant "{draft.name}" is also made at {named[draft.name].where}.')
        named[draft.name] = draft
    return named, baseline


def _refuse_too_many(
    spec: StudyFile, placements: list[Placements], documents: Sequence[Document], tree: Mapping[str, Any]
) -> None:
    counts = {
        "variants": len(spec.variants),
        "grid": math.prod(map(len, spec.grid.values())) if spec.grid else 0,
        "orderings": math.factorial(min(len(spec.orderings), 100)) if spec.orderings else 0,
        "placements": sum(len(_block_sets(one, tree)) * len(one.positions or "1") for one in placements),
        "leave_one_out": len(spec.leave_one_out),
    }
    variants = max(1, sum(counts.values()))
    if variants * spec.runs > MAX_RUNS:
        key = max(counts, key=counts.__getitem__)
        raise InputError(
            f"{last_with(documents, key).where(key)}: {variants:,} variants x {spec.runs:,} runs are "
            f"{variants * spec.runs:,} runs, over the limit of {MAX_RUNS:,}. Try fewer values, or `ablation tune`."
        )


def _grid(grid: Mapping[str, list[Any]], documents: Sequence[Document]) -> Iterator[Draft]:
    short = short_keys(list(grid))
    for point in itertools.product(*(enumerate(values) for values in grid.values())) if grid else ():
        axes = {key: spell(value) for key, (_, value) in zip(grid, point, strict=True)}
        changes = (
            change
            for key, (index, value) in zip(grid, point, strict=True)
            for change in changes_in(value, last_with(documents, "grid", key), ("grid", key, index), split(key))
        )
        name = ", ".join(f"{short[key]}={value}" for key, value in axes.items())
        yield Draft(name, last_with(documents, "grid").where("grid"), tuple(changes), axes)


def _orderings(modules: list[Any], document: Document) -> Iterator[Draft]:
    orders = {spell(order): list(order) for order in itertools.permutations(modules)} if modules else {}
    for name, order in orders.items():
        yield Draft(name, document.where("orderings"), (Change(ATTENTION, order, document, ("orderings",)),))


def _block_sets(placement: Placements, tree: Mapping[str, Any]) -> list[list[int] | None]:
    if placement.blocks == "each":
        return [[block + 1] for block in range(len(tree["model"]["channels"]))]
    if not placement.blocks:
        return [None]
    return [[blocks] if isinstance(blocks, int) else blocks for blocks in placement.blocks]


def _placements(placement: Placements, document: Document, origin: Keys, tree: Mapping[str, Any]) -> Iterator[Draft]:
    """The module moves if the study's attention has it already, and is added at the end if not."""
    module = {"kind": placement.module} if isinstance(placement.module, str) else placement.module
    present = [{"kind": item} if isinstance(item, str) else item for item in value_at(tree, ATTENTION)]
    index = next((n for n, item in enumerate(present) if item["kind"] == module.get("kind")), len(present))
    own = present[index] if index < len(present) else {}
    positions: Sequence[str] = placement.positions or ("",)
    for blocks, position in itertools.product(_block_sets(placement, tree), positions):
        place: dict[str, Any] = {} if blocks is None else {"blocks": blocks}
        place |= {"position": position} if position else {}
        name = (
            spell(module)
            + (f" in {spell_blocks(blocks)}" if blocks else "")
            + (f" after {position}" if position else "")
        )
        attention = [*present[:index], own | module | place, *present[index + 1 :]]
        yield Draft(name, document.where(*origin), (Change(ATTENTION, attention, document, origin),))


def _without(parts: list[str], document: Document, baseline: Draft) -> Iterator[Draft]:
    short = short_keys(parts)
    for index, part in enumerate(parts):
        if part in Augmentation.model_fields:
            keys: tuple[str, ...] = ("training", "augmentation", part)
        else:
            keys = split(part) if "." in part and ":" not in part else (*ATTENTION, part)
        change = Change(keys, REMOVED, document, ("leave_one_out", index))
        yield Draft(f"without {part if ':' in part else short[part]}", change.where(), (*baseline.changes, change))
