"""The coordinator's own CPU time and peak memory, for studies of more and more near-empty runs.

    python benchmarks/coordinator.py --runs 250 500 1000

Each study goes the whole way: planning, real workers of one step each, MLflow and the report. It is then run
again, with nothing left to train. The process that mirrors to MLflow is counted apart, and the workers are not
counted. Growth is linear if each added run costs the same at every size.
"""

import argparse
import itertools
import json
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from ablation.workflows.observer import Observer, Standing
from ablation.workflows.run import run_study
from ablation.workflows.workspace import Request

STUDY = """\
title: Near-empty runs
extends: nam2023
baseline: baseline
variants:
  baseline: {}
  se: {model: {attention: [se]}}
"""


class Stopwatch(Observer):
    trained_at = 0.0

    def training(self, standing: Standing) -> None:
        self.trained_at = time.process_time()


def sample_mirror(figures: dict[str, float]) -> None:
    while True:
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                if "ablation.tracking.follower" in child.cmdline():
                    figures["mirror_cpu_seconds"] = sum(child.cpu_times()[:2])
                    figures["mirror_peak_mib"] = max(figures["mirror_peak_mib"], child.memory_info().rss / 2**20)
        time.sleep(1)


def coordinate(folder: Path, runs: int) -> dict[str, float]:
    overrides = [f"runs={runs // 2}", "training.epochs=1", "training.steps_per_epoch=1"]
    mirror = {"mirror_cpu_seconds": 0.0, "mirror_peak_mib": 0.0}
    threading.Thread(target=sample_mirror, args=(mirror,), daemon=True).start()
    stopwatch, started = Stopwatch(), time.perf_counter()
    request = Request(folder / "study.yaml", None, "tiny", folder / "work", overrides, stopwatch)
    if run_study(request, out=folder / "report").failed:
        raise SystemExit("Runs failed, so the figures would mean nothing.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "cpu_seconds": time.process_time(),
        "cpu_seconds_until_trained": stopwatch.trained_at,
        "peak_mib": peak / (2**20 if sys.platform == "darwin" else 2**10),
        **mirror,
        "wall_seconds": time.perf_counter() - started,
    }


def measure(runs: int) -> dict[str, float]:
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, fresh:
        (Path(scratch) / "study.yaml").write_text(STUDY)
        first, again = (fresh.submit(coordinate, Path(scratch), runs).result() for _ in range(2))
    return {"runs": runs, **first, "again_cpu_seconds": again["cpu_seconds"], "again_peak_mib": again["peak_mib"]}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how the coordinator's cost grows with a study's size.")
    parser.add_argument("--runs", nargs="+", type=int, default=[250, 500, 1000], help="even numbers")
    rows = []
    for runs in sorted(set(parser.parse_args().runs)):
        rows.append(measure(runs))
        print(json.dumps({name: round(value, 2) for name, value in rows[-1].items()}), flush=True)
    for small, large in itertools.pairwise(rows):
        added = large["runs"] - small["runs"]
        slopes = {name: round((large[name] - small[name]) / added, 4) for name in small if name != "runs"}
        print(json.dumps({"between": [small["runs"], large["runs"]], "per_added_run": slopes}))


if __name__ == "__main__":
    main()
