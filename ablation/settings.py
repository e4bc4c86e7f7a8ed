"""The base of every component's settings."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, model_validator


class Section(BaseModel):
    """Frozen settings that refuse unknown keys. Field docstrings reach the JSON Schema."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _switches_are_no_numbers(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """pydantic would read `epochs: true` as 1."""
        section = validate(given)
        for key, value in given.items() if isinstance(given, dict) else ():
            if isinstance(value, bool) and type(getattr(section, key, None)) in (int, float):
                raise ValueError(f'"{key}" takes a number, not {str(value).lower()}')
        return section


def switched(value: Any) -> Any:
    """An optional section's default settings for `true`, and None for `false`. YAML 1.2 reads `off` as a word."""
    word = str(value).lower() if isinstance(value, bool | str) else None
    return {} if word in ("true", "on", "yes") else None if word in ("false", "off", "no") else value
