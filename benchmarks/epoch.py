"""How long scoring and the checkpoint hold training up, at the end of a full-size epoch with 2,500 validation clips.

Tracking is not in the sum because a worker does none: another process copies its folder to MLflow.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from ablation.runs.folder import NETWORKS, RunFolder
from ablation.scheduling import machine
from ablation.scoring.frames import RawScores
from ablation.training.bench import random_dataset
from ablation.training.devices import Device, tune_process
from ablation.training.loop import Trainer
from ablation.training.settings import RunSettings

CLIPS = 2500
MEDIANS = (5, 11, 5, 5, 5, 67, 61, 49, 5, 17)


def main(epochs: int = 6) -> None:
    tune_process(machine.cores())
    decoding = {"weak_masking": False, "class_medians": {f"class {n}": length for n, length in enumerate(MEDIANS)}}
    batch = {"strong": 1, "weak": 1, "unlabelled": 0}
    settings = RunSettings(training={"steps_per_epoch": 1, "batch": batch, "validation": decoding})
    dataset = random_dataset(settings, 10, 4, CLIPS)
    noise_WTK = gaussian_filter1d(np.random.default_rng(0).standard_normal((CLIPS, 156, 10), np.float32), 5, axis=1)
    frame_WTK, windows = expit(12 * noise_WTK - 4), dataset.validation
    raw = RawScores(frame_WTK, frame_WTK.max(1), windows.window_clip, windows.window_start, 1024, 16_000)

    held, whole = [], []
    with tempfile.TemporaryDirectory() as scratch:
        trainer = Trainer(RunFolder(Path(scratch)), settings, dataset, 0, Device.choose("auto"))
        for epoch in range(1, epochs + 1):
            trainer.step()
            start = time.perf_counter()
            trainer.file_epoch(epoch, {name: {"validation": raw} for name in NETWORKS}, 0)
            held.append(time.perf_counter() - start)
            trainer.wait_for_clerk()
            whole.append(time.perf_counter() - start)
    print(
        f"End of an epoch: training waits {statistics.median(held):.3f} s, "
        f"while scoring and writing take {statistics.median(whole):.3f} s beside it"
    )


if __name__ == "__main__":
    main()
