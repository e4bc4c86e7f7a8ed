"""Settings in few words: for generated names, and for saying what differs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ablation.runs.identity import departures


def spell(value: Any) -> str:
    if isinstance(value, Mapping):
        rest = ", ".join(
            f"{key} {spell_blocks(item) if key == 'blocks' and isinstance(item, list) else spell(item)}"
            for key, item in value.items()
            if key != "kind"
        )
        if "kind" not in value:
            return rest or "on"
        return f"{value['kind']}({rest})" if rest else str(value["kind"])
    if isinstance(value, list | tuple):
        if all(isinstance(item, str | Mapping) for item in value):
            return "+".join(map(spell, value)) or "none"
        return ",".join(f"({spell(item)})" if isinstance(item, list | tuple) else spell(item) for item in value)
    if value is None or isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def spell_blocks(blocks: Sequence[Any]) -> str:
    if (
        len(blocks) > 2
        and isinstance(blocks[0], int)
        and list(blocks) == list(range(blocks[0], blocks[0] + len(blocks)))
    ):
        return f"{blocks[0]}-{blocks[-1]}"
    return ",".join(map(str, blocks))


def short_keys(dotted: Sequence[str]) -> dict[str, str]:
    """Each dotted key by the shortest ending that is a word and that no other key has."""

    def ending(key: str, length: int) -> str:
        return ".".join(key.split(".")[-length:])

    def is_clear(key: str, length: int) -> bool:
        own = ending(key, length)
        return not own[:1].isdecimal() and all(ending(other, length) != own for other in dotted if other != key)

    return {
        key: next((ending(key, n) for n in range(1, key.count(".") + 1) if is_clear(key, n)), key) for key in dotted
    }


def differences(settings: Any, other: Any, prefix: str = "") -> dict[str, Any]:
    """Where settings, or their mappings, depart from others: dotted key to the value in `settings`."""
    if settings == other:
        return {}
    ours, theirs = _fields(settings), _fields(other)
    if ours is None or theirs is None or "kind" in ours:
        return {prefix: departures(settings)}
    return {
        dotted: value
        for key in ours | theirs
        for dotted, value in differences(ours.get(key), theirs.get(key), f"{prefix}.{key}".lstrip(".")).items()
    }


def _fields(value: Any) -> dict[str, Any] | None:
    return dict(value) if isinstance(value, Mapping) or hasattr(value, "model_dump") else None
