"""Times a variant's training step, in a process of its own so that its peak memory is its own."""

import json
import subprocess
import sys
from dataclasses import dataclass

from ablation.errors import AblationError
from ablation.scheduling import machine
from ablation.study.plan import sources_of
from ablation.study.profiles import PAPER_STEPS_PER_EPOCH
from ablation.study.study import Variant
from ablation.training.settings import RunSettings
from ablation.workflows.workspace import Workspace


@dataclass(frozen=True)
class Timing:
    seconds_per_step: float
    peak_memory_bytes: int
    """Of the card on a GPU, and of the process on a CPU."""
    inference_seconds_per_clip: float
    device: str
    precision: str
    threads: int


def as_trained(space: Workspace, variant: Variant) -> RunSettings:
    """Without a corpus, an epoch is as long as on DESED."""
    if space.has_corpus:
        return space.plan.variants[variant.name].settings
    settings = variant.settings
    steps = settings.training.steps_per_epoch or space.study.baseline.settings.training.steps_per_epoch
    training = settings.training.model_copy(update={"steps_per_epoch": steps or PAPER_STEPS_PER_EPOCH})
    return RunSettings(features=settings.features, model=settings.model, training=training)


def bench_variant(space: Workspace, variant: Variant, steps: int, threads: int | None = None) -> Timing:
    space.cost(variant)
    request = {
        "settings": as_trained(space, variant).model_dump(mode="json"),
        "sources": sources_of(variant, space.study),
        "classes": space.classes(variant),
        "steps": steps,
        "threads": threads or space.resources.threads or machine.cores(),
    }
    command = [sys.executable, "-P", "-m", "ablation.training.bench"]
    ran = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, check=False)
    if ran.returncode:
        killed = "it was killed, probably for lack of memory. Try a smaller training.batch."
        cause = killed if ran.returncode < 0 else ran.stderr.strip().rpartition("\n")[2]
        raise AblationError(f'The step of "{variant.name}" could not be timed: {cause}')
    return Timing(**json.loads(ran.stdout))
