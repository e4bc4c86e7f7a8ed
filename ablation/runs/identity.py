"""A run is named by what determines its weights, and by nothing else."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from ablation.files import digest


@dataclass(frozen=True)
class Identity:
    settings: Mapping[str, Any]
    """The `departures` of features, model and training."""
    modules: Mapping[str, str]
    """A digest of the source of each of the user's modules."""
    clips: str
    """A digest of the training and validation clips, with their labels."""
    seed: int

    @cached_property
    def id(self) -> str:
        return digest(asdict(self))


def departures(value: Any) -> Any:
    """Settings as JSON, less those at their defaults.

    A setting that a later release adds is at its default in every older run, and so leaves that run's
    name alone. The price is that a released default can never change.
    """
    if isinstance(value, BaseModel):
        defaults = {
            name: field.get_default(call_default_factory=True) for name, field in type(value).model_fields.items()
        }
        return {
            name: departures(setting)
            for name, setting in value
            if name == "kind" or name not in defaults or setting != defaults[name]
        }
    if isinstance(value, Mapping):
        return {key: departures(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [departures(item) for item in value]
    return value
