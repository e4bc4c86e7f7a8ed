"""The training step against the yardstick, each in a process of its own, taking turns.

python -m benchmarks.training [--rounds N] [--steps N]

On a GPU it uses the paper's batch, and on a CPU 3 + 3 + 6 clips and all cores.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from ablation.scheduling import machine

SYSTEMS = ("baseline", "se+tfwse", "fdy")
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
ON_GPU = bool(machine.gpus())
BATCH = (12, 12, 24) if ON_GPU else (3, 3, 6)

# Runs the yardstick as it is, and then reads the peak that `ablation bench` reads of itself.
YARDSTICK = """
import resource, runpy, sys, torch
runpy.run_path(sys.argv.pop(1), run_name="__main__")
gpu = torch.cuda.is_available()
print(torch.cuda.max_memory_reserved() if gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def yardstick(system: str, steps: int, environment: dict[str, str]) -> tuple[float, int]:
    script = Path(__file__).with_name("yardstick.py")
    command = [sys.executable, "-c", YARDSTICK, script, system, "--steps", str(steps), "--batch", *map(str, BATCH)]
    timing, peak = subprocess.check_output(command, env=os.environ | environment).splitlines()
    return json.loads(timing)["seconds_per_step"], int(peak)


def ours(study: str, steps: int, *options: str) -> tuple[float, int]:
    batch = f"training.batch={json.dumps(dict(zip(('strong', 'weak', 'unlabelled'), BATCH, strict=True)))}"
    command = [sys.executable, "-m", "ablation", "bench", study, "--json", "--steps", str(steps), "--set", batch]
    timing = json.loads(subprocess.check_output([*command, *options]))
    return timing["seconds_per_step"], timing["peak_memory_bytes"]


def main(rounds: int = 1, steps: int = 30 if ON_GPU else 3) -> None:
    print(f"Training step, {' + '.join(map(str, BATCH))} clips on {'a GPU' if ON_GPU else f'{machine.cores()} cores'}")
    print(f"{'':10}{'yardstick':>22}{'keeping freed memory':>24}{'ablation':>22}{'ratio':>8}")
    for system in SYSTEMS:
        turns = [
            (
                yardstick(system, steps, {}),
                yardstick(system, steps, KEEP_FREED_MEMORY),
                ours("nam2023_table1", steps, "--variant", system),
            )
            for _ in range(rounds)
        ]
        seconds = [statistics.median(turn[n][0] for turn in turns) for n in range(3)]
        cells = [f"{seconds[n]:.3f} s, {max(turn[n][1] for turn in turns) / 1e9:.2f} GB" for n in range(3)]
        print(f"{system:10}{cells[0]:>22}{cells[1]:>24}{cells[2]:>22}{seconds[0] / seconds[2]:>7.1f}x", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--steps", type=int)
    main(**vars(parser.parse_args()))
