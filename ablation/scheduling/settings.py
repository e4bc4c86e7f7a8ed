"""Where runs train and how many at once. None of this is part of a run's identity."""

import math
import re
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, StrictBool, StringConstraints, field_validator

from ablation.settings import Section

# A line break would end an #SBATCH line, and the rest would run as a command.
Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$"), Field(coerce_numbers_to_str=True)]
OptionName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z_-]+$")]

OWN_OPTIONS = ("array", "comment", "dependency", "error", "job-name", "no-requeue", "output", "signal", "wait", "wrap")
"""The sbatch options by which jobs are found, capped and requeued."""


class Slurm(Section):
    """What each run asks of the cluster."""

    partition: Line | None = None
    account: Line | None = None
    qos: Line | None = None
    constraint: Line | None = None
    gpus: int = Field(default=1, ge=0, le=1)
    """1, or 0 to train on CPUs. A run does not use several cards."""
    cpus: PositiveInt | None = None
    """By default `threads`, or else 4 beside a GPU and 1 without."""
    memory: Annotated[Line, StringConstraints(pattern=r"^\d+([KMGTkmgt][Bb]?)?$")] | None = None
    """As for sbatch, such as `16G`. By default the cluster decides."""
    time: Line = "04:00:00"
    """One job's limit: minutes, `HH:MM:SS` or `D-HH:MM:SS`. A run that needs longer is requeued."""
    max_jobs: PositiveInt = 32
    """The most jobs of the study that run at once, unless `jobs` is given."""
    setup: tuple[str, ...] = ()
    """Shell lines that run before the worker, such as `module load cuda`."""
    options: dict[OptionName, StrictBool | Line] = Field(default_factory=dict)
    """Further sbatch options without their dashes, such as `{gres: "gpu:a100:1", exclusive: true}`."""

    @property
    def minutes(self) -> int:
        return _minutes(self.time)

    @field_validator("time")
    @classmethod
    def _is_time(cls, time: str) -> str:
        if _minutes(time) < 2:
            raise ValueError("a job needs at least 2 minutes, since it is warned up to a minute before its limit")
        return time

    @field_validator("options")
    @classmethod
    def _are_not_ours(cls, options: dict[str, bool | str]) -> dict[str, bool | str]:
        options = {name.replace("_", "-"): value for name, value in options.items()}
        for name in options:
            if name in OWN_OPTIONS:
                raise ValueError(f'ablation needs the sbatch option "{name}" for itself')
            if name in cls.model_fields:
                raise ValueError(f'"{name}" is a setting of its own, resources.slurm.{name}')
        return options


def _minutes(time: str) -> int:
    """Read any of sbatch's six forms of a time limit."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", time):
        raise ValueError(f'"{time}" is no time limit. Write minutes, HH:MM:SS or D-HH:MM:SS')
    days, _, clock = time.rpartition("-")
    numbers = [int(number) for number in clock.split(":")]
    units = (3600, 60, 1) if days or len(numbers) == 3 else (60, 1)
    return int(days or 0) * 1440 + math.ceil(sum(n * unit for n, unit in zip(numbers, units, strict=False)) / 60)


class Resources(Section):
    jobs: PositiveInt | None = None
    """Runs at once. By default one per GPU, or as many as the cores hold; never more than fit in memory."""
    threads: PositiveInt | None = None
    """Threads per run. On a CPU, the last bits of a run's numbers depend on it."""
    runs_per_gpu: PositiveInt | None = None
    """The most runs that share a card. By default 1, or what `jobs` needs."""
    retries: NonNegativeInt = 3
    """How often a run is started again after its worker was killed or hung, or its Slurm job vanished."""
    hang_seconds: PositiveFloat = 600.0
    """A worker hangs when one step takes longer than this. Starting up may take three times as long."""
    slurm: Slurm = Slurm()
