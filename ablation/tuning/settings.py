"""What the `tune` section of a study file may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, StrictInt, field_validator, model_validator

from ablation.errors import suggest
from ablation.scoring.settings import METRIC_NAMES, Metric
from ablation.settings import Section, switched
from ablation.study.settings import Choices

COSTS = ("parameters", "macs")
MAX_TRIALS = 2_000

Objective = Metric | Literal["parameters", "macs"]


class Axis(Section):
    """The values that one setting may take: a range, choices, orderings, or a choice for each block."""

    low: StrictInt | float | None = None
    high: StrictInt | float | None = None
    """A range, with both ends. It is one of whole numbers where the setting is a whole number."""
    log: bool = False
    """Search the range on a logarithmic scale."""
    step: PositiveFloat | None = None
    """The range's spacing."""
    choices: Choices | None = None
    """The values to choose from. A bare list means the same."""
    orderings: Annotated[list[str | dict[str, Any]], Field(min_length=2, max_length=6)] | None = None
    """Attention modules, in any order."""
    each: Choices | None = None
    """For a setting that is a list, such as patch sizes: the values that each of its entries chooses from."""
    length: Annotated[PositiveInt, Field(le=64)] | None = None
    """With `each`, the number of entries."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = {name for name, value in self if value is not None and value is not False}
        forms = ({"low", "high"}, {"low", "high", "log"}, {"low", "high", "step"}, {"each", "length"})
        if given not in (*forms, {"choices"}, {"orderings"}):
            raise ValueError(
                "write a list of choices, {low, high} with either log or step if you like, {orderings}, "
                "or {each, length}"
            )
        if self.low is not None and self.high is not None:
            if self.low >= self.high:
                raise ValueError("low must be below high")
            if self.log and self.low <= 0:
                raise ValueError("a log range must start above 0")
            steps = (self.high - self.low) / self.step if self.step else 1
            if steps < 0.5 or abs(steps - round(steps)) > 1e-6:
                raise ValueError(f"steps of {self.step:g} do not lead from {self.low:g} to {self.high:g}")
        return self


def _as_axis(value: Any) -> Any:
    return value if isinstance(value, dict | Axis) else {"choices": value}


class Pruning(Section):
    """Stops a trial whose best validation score so far is below that of finished trials at the same epoch."""

    after: float = Field(default=0.25, ge=0, lt=1)
    """The share of its epochs that every trial may train."""
    startup: PositiveInt = 4
    """No trial is pruned until this many have finished."""
    keep: float = Field(default=0.5, gt=0, le=1)
    """A trial goes on while it would be among this share of the finished ones. 0.5 is the median rule."""


class Search(Section):
    """A search for the best settings, on validation clips."""

    space: dict[str, Annotated[Axis, BeforeValidator(_as_axis, json_schema_input_type=Axis | Choices)]] = Field(
        min_length=1
    )
    """Dotted settings, each with the values that it may take."""
    trials: int = Field(default=30, ge=1, le=MAX_TRIALS)
    """The budget. Pruned and rejected trials count. Raising it extends the search."""
    objective: tuple[Objective, ...] = ()
    """Metrics, which are maximised, or `parameters` or `macs`, which are minimised. By default `primary`."""
    variant: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The variant whose settings the trials change. By default the baseline."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The sampler's seed. Every trial trains with the study's `first_seed`."""
    random_trials: PositiveInt = 8
    """How many trials are drawn at random before TPE takes over."""
    pruning: Pruning | None = Pruning()
    """`false` turns it off. It applies only where one metric is the sole objective."""

    @field_validator("objective", mode="before", json_schema_input_type=Objective | list[Objective])
    @classmethod
    def _are_objectives(cls, value: Any) -> Any:
        names, known = value if isinstance(value, list | tuple) else [value], (*METRIC_NAMES, *COSTS)
        for name in names:
            if name not in known:
                raise ValueError(f'there is no objective "{name}". {suggest(str(name), known)}')
        if len(set(names)) < len(names):
            raise ValueError("an objective is named twice")
        return names

    @field_validator("pruning", mode="before", json_schema_input_type=Pruning | bool | None)
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return switched(value)
