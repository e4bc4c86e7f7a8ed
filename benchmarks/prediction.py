"""Speed and peak memory of `ablation predict` on one long recording, with a full-size network of random weights.

python benchmarks/prediction.py [MINUTES]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

MINUTES = 60
RATE = 44_100
LEAST_SPEED, MOST_BYTES = 20, 2e9
# A child's peak memory starts at its parent's, so the command is started by a process that is small.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def export_random_network(folder: Path) -> None:
    from ablation.training import checkpoints
    from ablation.training.detector import Detector, Member
    from ablation.training.network import Network
    from ablation.training.settings import RunSettings
    from ablation.workflows.export import write_export
    from ablation.workflows.workspace import Request, Workspace

    settings = Workspace(Request("joint_se"), needs_corpus=False).study.baseline.settings
    classes = tuple(f"class {n}" for n in range(10))
    checkpoints.save(folder / "random.pt", Network(settings, len(classes)).state_dict())
    trained = RunSettings(features=settings.features, model=settings.model, training=settings.training)
    member = Member(trained, folder / "random.pt")
    write_export(Detector("one of random weights", classes, settings.evaluation.decoding, (member,)), folder / "export")


def write_recording(path: Path, seconds: int) -> None:
    """Stereo noise at 44.1 kHz whose loudness changes each second, so that it is mixed down and resampled too."""
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", RATE, 2, "PCM_16") as file:
        for _ in range(seconds):
            file.write(rng.standard_normal((RATE, 2), np.float32) * rng.uniform(0.001, 0.2))


def predict(folder: Path, audio: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident bytes of the whole command."""
    command = [sys.executable, "-m", "ablation", "predict", "export", audio, "--out", f"{audio}.tsv"]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", METER, *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    cpu, peak = map(float, done.stdout.split()[-2:])
    return time.perf_counter() - start, cpu, peak * (1 if sys.platform == "darwin" else 1024)


def measure(minutes: float) -> None:
    seconds = round(minutes * 60)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export_random_network(folder)
        write_recording(folder / "short.wav", 10)
        write_recording(folder / "long.wav", seconds)
        predict(folder, "short.wav")  # an installation's first prediction compiles the CPU kernels
        start_up, *_ = predict(folder, "short.wav")
        wall, cpu, peak = predict(folder, "long.wav")
    print(f"Predicting {minutes:g} min of 44.1 kHz stereo with the full-size baseline, on {os.cpu_count()} cores")
    print(f"  time    {wall:.1f} s ({cpu:.1f} s of CPU); a 10 s clip takes {start_up:.1f} s, nearly all start-up")
    print(f"  speed   {seconds / wall:.0f} times real time (the goal for an hour is {LEAST_SPEED} or more)")
    print(f"  memory  {peak / 1e9:.2f} GB at the peak (the goal is under {MOST_BYTES / 1e9:g})")


def main() -> None:
    measure(MINUTES)


if __name__ == "__main__":
    measure(float(sys.argv[1]) if sys.argv[1:] else MINUTES)
