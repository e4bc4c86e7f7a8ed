"""Any text, within MLflow's rules for names and values. Texts that differ still differ afterwards."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ablation.files import digest

NAME_LENGTH = 250
VALUE_LENGTH = 5000  # the shortest limit among MLflow's parameters and tags, over its releases


def key(name: str) -> str:
    """The name of a metric, parameter or tag. A refused character becomes its code point: "+" is ":2b:"."""
    # A name must also be a normal relative path, so no part of it may be empty, "." or "..".
    parts = (re.sub(r"[^\w. -]|^\.(?=\.|$)", lambda found: f":{ord(found[0]):x}:", part) for part in name.split("/"))
    return shortened("/".join(part or "::" for part in parts), NAME_LENGTH)


def shortened(text: str, length: int = VALUE_LENGTH) -> str:
    if len(text) <= length:
        return text
    ending = f":cut-{digest(text)}"
    return text[: length - len(ending)] + ending


def texts(values: Mapping[str, Any]) -> dict[str, str]:
    """Nested values as parameters or tags, under dotted names."""
    return {key(name): shortened(text) for name, text in _flattened(values)}


def literal(text: str) -> str:
    """Text for a description, which the UI reads as Markdown and HTML."""
    return re.sub(r"[\\`*_\[\]<>&#|~]", lambda found: f"&#{ord(found[0])};", text)


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping) and value and not any("." in inner for inner in value):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
