"""YAML 1.2 as plain values that remember their lines, so that an error can name its place."""

import re
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ablation.errors import InputError, suggest

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 100_000
CAUSES = {
    "'\\t'": "a tab, where YAML takes only spaces",
    "mapping values are not allowed": 'a second ": ". Put a text that has one in quotes, or check the indentation',
}

Keys = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Document:
    name: str
    value: Any
    lines: dict[Keys, int]

    def where(self, *keys: str | int) -> str:
        """`file:line` of a key, or of its nearest parent that the file has."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return f"{self.name}:{self.lines[keys]}" if keys else self.name

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.value)
        except ValidationError as error:
            keys, cause = explain(error, model, self.value)
            raise InputError(f"{self.where(*keys)}: {cause}") from None


def read_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_BYTES // 1000} kB.")
    return parse_yaml(content, str(path))


def parse_yaml(content: bytes | str, name: str) -> Document:
    yaml = YAML(typ="safe", pure=True)
    lines: dict[Keys, int] = {}

    def plain(node: Node, keys: Keys) -> Any:
        place = f"{name}:{node.start_mark.line + 1}"
        lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH:
            raise RecursionError
        if len(lines) > MAX_VALUES:
            raise InputError(f"{name}: with its aliases expanded, the file has over {MAX_VALUES:,} values.")
        if isinstance(node, SequenceNode):
            return [plain(item, (*keys, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, MappingNode):
            try:  # a date is a name to us
                return node.value if str(node.tag).endswith(":timestamp") else yaml.constructor.construct_object(node)
            except ValueError as error:
                raise InputError(f"{place}: {error}.") from None
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1  # as typed: `1e-3` and `null` are names
            if not isinstance(key, str):
                raise InputError(f"{name}:{line}: a key must be a name, not a list or a mapping.")
            if key in own:
                raise InputError(f'{name}:{line}: "{key}" is given twice; the first is on line {lines[*keys, key]}.')
            lines[*keys, key] = line
            own[key] = plain(value_node, (*keys, key))
        merged = own.pop("<<", [])
        for parent in merged if isinstance(merged, list) else [merged]:
            if not isinstance(parent, dict):
                raise InputError(f'{place}: "<<" takes a mapping, or a list of them.')
            own = parent | own
        return own

    # Text from a web page has these, and YAML would take them for part of a name.
    raw = content.encode(errors="replace") if isinstance(content, str) else content
    if found := re.search(rb"^[ -]*\xc2\xa0|^[^#\n]*?:\xc2\xa0", raw, re.MULTILINE):
        line = raw[: found.end()].count(b"\n") + 1
        raise InputError(f"{name}:{line}: a no-break space stands where YAML takes only a plain one. Type it again.")
    try:
        root = yaml.compose(content)
        return Document(name, None if root is None else plain(root, ()), lines)
    except RecursionError:
        raise InputError(f"{name}: the file nests deeper than the limit of {MAX_DEPTH} levels.") from None
    except MarkedYAMLError as error:
        cause = next((words for sign, words in CAUSES.items() if sign in str(error.problem)), error.problem)
        opened = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(f"{name}:{error.problem_mark.line + 1}: not valid YAML: {cause}{opened}.") from None
    except YAMLError as error:
        raise InputError(f"{name}: not UTF-8 text ({str(error).splitlines()[0]}). Save it as UTF-8.") from None


def explain(error: ValidationError, model: type[BaseModel], value: Any) -> tuple[Keys, str]:
    """The keys that lead to the most telling fault in `value`, and a sentence on it."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys: list[str | int] = []
    owners: list[type[BaseModel]] = [model]
    for step in fault["loc"]:  # among the keys, pydantic lists the members of unions that it tried
        if (isinstance(value, dict) and step in value) or (
            isinstance(value, list | tuple) and isinstance(step, int) and step < len(value)
        ):
            keys.append(step)
            kind, value = value.get("kind") if isinstance(value, dict) else None, value[step]  # type: ignore[index]
            owners = [owner for owner in owners if kind in _kinds(owner)] or owners
            fields = [owner.model_fields[step] for owner in owners if step in owner.model_fields]
            owners = [section for field in fields for section in _sections(field.annotation)] or owners
    dotted = ".".join(key for key in keys if isinstance(key, str))
    if fault["type"] == "extra_forbidden":
        word, fields_of = str(fault["loc"][-1]), {name: own for o in owners for name, own in o.model_fields.items()}
        # A word that opens a key's description is another name for it, as "seeds" is for "runs".
        described = (name for name, own in fields_of.items() if (own.description or "").lower().startswith(f"{word} "))
        return tuple(keys), f'unknown key "{dotted}". {suggest(next(described, word), fields_of)}'
    if fault["type"] == "missing":
        return tuple(keys), f'{dotted + ": " if dotted else ""}"{fault["loc"][-1]}" is missing.'
    if fault["type"] == "value_error":
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    else:
        expected = {"tuple_type": "a list", "dict_type": "a mapping", "model_type": "a mapping"}.get(fault["type"])
        cause = f"should be {expected}" if expected else fault["msg"].removeprefix("Input ")
        cause += f", not {'nothing' if fault['input'] is None else repr(fault['input'])[:60]}"
    return tuple(keys), f"{dotted + ': ' if dotted else ''}{cause}{'' if cause.endswith('?') else '.'}"


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not isinstance(annotation, types.GenericAlias):
        if issubclass(annotation, BaseModel):
            yield annotation
    else:
        for argument in typing.get_args(annotation):
            yield from _sections(argument)


def _kinds(section: type[BaseModel]) -> tuple[Any, ...]:
    return typing.get_args(section.model_fields["kind"].annotation) if "kind" in section.model_fields else ()
