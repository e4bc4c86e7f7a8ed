"""Times the step that a worker executes, on random clips.

python -m ablation.training.bench  # reads a request as JSON, and prints the timing as JSON
"""

import json
import resource
import statistics
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ablation.data.dataset import Dataset, Windows
from ablation.data.labels import Events, Truth
from ablation.runs.folder import RunFolder
from ablation.runs.sources import install_sources
from ablation.training.devices import Device, tune_process
from ablation.training.graphs import WARM_UP_STEPS
from ablation.training.inference import infer
from ablation.training.loop import Trainer
from ablation.training.settings import RunSettings

EVENTS_PER_CLIP = 4
GPU_STEPS_AT_ONCE = 10  # the host runs ahead of a GPU, and waiting for each step would hide that


def random_dataset(settings: RunSettings, classes: int, clips: int, held_out: int) -> Dataset:
    rng, features = np.random.default_rng(0), settings.features
    names, shape = tuple(f"class {n}" for n in range(classes)), (features.frames, features.mels)
    mel_WTF = rng.gamma(1, size=(clips, *shape)).astype(np.float32)

    def part(count: int) -> Windows:
        clip, durations = np.arange(count), np.full(count, features.clip_seconds)
        onset, offset = np.sort(rng.uniform(0, features.clip_seconds, (2, count * EVENTS_PER_CLIP)), axis=0)
        events = Events(clip.repeat(EVENTS_PER_CLIP), rng.integers(classes, size=len(onset)), onset, offset)
        truth, tags = Truth(tuple(map(str, clip)), names, durations, events), rng.random((count, classes)) < 0.2
        return Windows(
            truth.clips, durations, "", truth, tags, clip, clip * 0.0, shape, [mel_WTF], clip * 0, clip % clips
        )

    return Dataset(names, features, part(clips), part(clips), part(clips), part(held_out), part(0), part(0))


def measure(settings: RunSettings, classes: int, steps: int, threads: int) -> dict[str, Any]:
    tune_process(threads)
    device, clips = Device.choose(settings.training.precision), settings.training.batch.total
    at_once = GPU_STEPS_AT_ONCE if device.is_cuda else 1
    with tempfile.TemporaryDirectory() as scratch:
        dataset = random_dataset(settings, classes, 2 * clips, clips * at_once)
        trainer = Trainer(RunFolder(Path(scratch)), settings, dataset, 0, device)

        def timed(count: int) -> float:
            start = time.perf_counter()
            for _ in range(count):
                trainer.step()
            device.wait()
            return (time.perf_counter() - start) / count

        timed(WARM_UP_STEPS + 2 if device.is_cuda else 1)
        seconds = statistics.median(timed(at_once) for _ in range(steps))
        for _ in range(2):  # the first pass warms up
            start = time.perf_counter()
            infer(trainer.learner.student, trainer.validation["validation"], settings)
        inference = (time.perf_counter() - start) / len(dataset.validation)
    host_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "seconds_per_step": seconds,
        "peak_memory_bytes": torch.cuda.max_memory_reserved() if device.is_cuda else host_peak,
        "inference_seconds_per_clip": inference,
        "device": device.name,
        "precision": device.precision,
        "threads": threads,
    }


if __name__ == "__main__":
    request = json.load(sys.stdin)
    install_sources(request.pop("sources"))
    with redirect_stdout(sys.stderr):
        timing = measure(RunSettings.model_validate(request.pop("settings")), **request)
    json.dump(timing, sys.stdout)
