"""Changes to settings, each remembering where it was written, and how they are laid over one another."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ablation.errors import InputError, suggest
from ablation.settings import switched
from ablation.training.settings import Augmentation
from ablation.yamlfile import Document, Keys, explain, parse_yaml

Model = TypeVar("Model", bound=BaseModel)

# A value for all classes takes the place of the single ones that were set before it.
PER_CLASS = {"median": "class_medians", "threshold": "class_thresholds"}
NAMED = (*PER_CLASS.values(), "variants", "ensembles", "grid", "space", "figures")  # mappings whose keys are not dotted
REMOVED = object()


@dataclass(frozen=True)
class Change:
    keys: tuple[str, ...]
    value: Any
    document: Document
    origin: Keys = ()
    """Where the value stands in the document."""

    def where(self, *deeper: str | int) -> str:
        return self.document.where(*self.origin, *deeper)


def changes_in(value: Any, document: Document, origin: Keys = (), keys: tuple[str, ...] = ()) -> Iterator[Change]:
    """One change for each value in nested mappings, whose keys may be dotted."""
    if not isinstance(value, dict) or not value:
        if keys:
            yield Change(keys, value, document, origin)
        return
    # A kind resets its module, and a median the single medians, so those go before their neighbours.
    for key in sorted(value, key=lambda key: key.rpartition(".")[2] not in ("kind", *PER_CLASS)):
        steps = (key,) if keys and keys[-1] in NAMED else split(key)
        yield from changes_in(value[key], document, (*origin, key), (*keys, *steps))


def split(dotted: str) -> tuple[str, ...]:
    steps = dotted.split(".")
    last = next((index + 1 for index, step in enumerate(steps[:-1]) if step in NAMED[:2]), len(steps) - 1)
    return (*steps[:last], ".".join(steps[last:]))


def parse_override(text: str) -> list[Change]:
    """The changes of one `--set KEY=VALUE`, whose value is YAML."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write it as KEY=VALUE, such as training.epochs=10.")
    place = f"--set {text}"
    return list(changes_in({key.strip(): parse_yaml(value, place).value}, Document(place, None, {})))


def applied(tree: dict[str, Any], changes: Sequence[Change], context: str = "") -> dict[str, Any]:
    tree = copy.deepcopy(tree)
    for change in changes:
        try:
            _put(tree, change.keys, copy.deepcopy(change.value) if change.value is not REMOVED else REMOVED)
        except LookupError as error:
            raise InputError(f"{change.where()}: {context}{'.'.join(change.keys)}: {error.args[0]}") from None
    return tree


def _put(node: Any, keys: tuple[str, ...], value: Any) -> None:
    key: Any = _index(node, keys[0]) if isinstance(node, list) else keys[0]
    present = node[key] if isinstance(node, list) else node.get(key)
    if len(keys) > 1:
        if isinstance(present, str) and (isinstance(node, list) or key in ("norm", "convolution")):
            node[key] = {"kind": present}
        elif not isinstance(present, dict | list):
            node[key] = {}
        _put(node[key], keys[1:], value)
    elif value is REMOVED and isinstance(node, list):
        del node[key]
    elif value is REMOVED:
        if not present:
            raise LookupError(
                f"it is not in use, so it cannot be left out. {suggest(str(key), filter(node.get, node))}"
            )
        node[key] = type(present)(0) if isinstance(present, int | float) else _OFF.get(str(key))
    elif not (isinstance(present, dict) and _keeps(key, value)):
        if key == "kind" and present != value:
            node.clear()
        if key in PER_CLASS and PER_CLASS[key] in node:
            node[PER_CLASS[key]] = {}
        node[key] = value


def _keeps(key: str, value: Any) -> bool:
    """An empty mapping changes nothing, and neither does turning on an augmentation that is on."""
    return (switched(value) if key in Augmentation.model_fields else value) == {} and key not in PER_CLASS.values()


_OFF: dict[str, Any] = {"attention": (), "convolution": "plain", "norm": "batch"}


def _index(items: list[Any], key: str) -> int:
    """An item of a list by its place, counted from 1, or a module by its kind."""
    kinds = [str(item.get("kind") if isinstance(item, dict) else item) for item in items]
    if key.isdecimal() and 1 <= int(key) <= len(items):
        return int(key) - 1
    if kinds.count(key) == 1:
        return kinds.index(key)
    if key in kinds:
        raise LookupError(f'the list has "{key}" more than once. Name one by its place, counted from 1.')
    raise LookupError(f'the list [{", ".join(kinds)}] has no "{key}". Places count from 1.')


def value_at(node: Any, keys: Sequence[str]) -> Any:
    """The setting at a path, or REMOVED where there is none."""
    try:
        for key in keys:
            node = node[_index(node, key) if isinstance(node, list) else key]
    except (LookupError, TypeError):
        return REMOVED
    return node


def validated(model: type[Model], tree: dict[str, Any], changes: Sequence[Change], context: str = "") -> Model:
    """Validate settings, and blame a fault on the last change that touched its place."""
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        keys, cause = explain(error, model, tree)

    def shared(change: Change) -> int:
        return next(
            (n for n, (a, b) in enumerate(zip(change.keys, keys, strict=False)) if a != b),
            min(len(keys), len(change.keys)),
        )

    blamed = max(reversed(changes), key=shared)
    extra = len(blamed.keys) - len(keys)
    place = blamed.where(*keys[len(blamed.keys) :])
    if extra > 0 and "unknown key" in cause and len(blamed.origin) > extra:
        place = blamed.document.where(*blamed.origin[:-extra])
    raise InputError(f"{place}: {context}{cause}")
