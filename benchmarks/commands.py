"""How long the commands keep a user waiting, and how long a report of DESED's size takes from stored frame scores."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from ablation.data.audio import write_wav
from ablation.data.labels import Events
from ablation.data.part import Part
from ablation.data.tables import write_events
from ablation.runs.folder import NETWORKS, Result
from ablation.runs.provenance import fingerprint
from ablation.scoring.frames import RawScores
from ablation.workflows.jobs import study_jobs
from ablation.workflows.workspace import Request, Workspace

CLASSES = ["Alarm_bell_ringing", "Blender", "Cat", "Dishes", "Dog"]
CLASSES += ["Electric_shaver_toothbrush", "Frying", "Running_water", "Speech", "Vacuum_cleaner"]
SIZES = {"strong": 100, "validation": 2500, "test": 1168}
RNG = np.random.default_rng(0)


def timed(label: str, folder: Path, *arguments: str) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "ablation", *arguments]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    print(f"  {label:62}{time.perf_counter() - start:7.2f} s{usage.ru_maxrss / 1e6:7.2f} GB", flush=True)


def write_corpus(root: Path) -> None:
    """Ten-second clips with four events each. The audio is never heard, so it is noise at a low rate."""
    for part, clips in SIZES.items():
        (root / part).mkdir(parents=True)
        for clip in range(clips):
            write_wav(root / part / f"{clip}.wav", RNG.uniform(-1, 1, 10_000).astype(np.float32), 1000)
        onset = RNG.uniform(0, 9, 4 * clips).round(3)
        offset = np.minimum(onset + 0.25 + RNG.exponential(2, len(onset)), 10).round(3)
        events = Events(np.arange(clips).repeat(4), RNG.integers(10, size=len(onset)), onset, offset)
        write_events(root / f"{part}.tsv", events, [f"{clip}.wav" for clip in range(clips)], CLASSES)
    (root / "corpus.yaml").write_text(json.dumps({part: {"audio": part, "labels": f"{part}.tsv"} for part in SIZES}))


def simulated(part: Part) -> RawScores:
    """Scores that follow the labels about as well as a trained network's do."""
    logit_WTK = 10 * gaussian_filter1d(RNG.standard_normal((len(part), 156, 10), np.float32), 6, axis=1) - 6
    events = part.events
    for clip, label, onset, offset in zip(events.clip, events.label, events.onset, events.offset, strict=True):
        logit_WTK[clip, int(onset / 0.064) : int(offset / 0.064) + 1, label] += RNG.normal(7, 4)
    frame_WTK = expit(logit_WTK)
    return RawScores(frame_WTK, frame_WTK.max(1), np.arange(len(part)), np.zeros(len(part)), 1024, 16_000)


def store_runs(folder: Path, *overrides: str) -> None:
    """Finished run folders without training. They link to a few sets of scores, each of which is scored anew."""
    space = Workspace(Request("nam2023_table1", folder / "corpus", None, folder / "outputs", overrides))
    parts = space.plan.baseline.selection.parts
    stock = {part: [folder / "stock" / f"{part}-{n}.npz" for n in range(8)] for part in ("validation", "test")}
    for part, path in ((part, path) for part, paths in stock.items() for path in paths if not path.exists()):
        simulated(parts[part]).save(path)
    curves = ("loss", "student_validation", "teacher_validation")
    attempt = {"device": "none", "precision": "float32", "threads": 1, "neighbours": 0, "commit": None, "versions": {}}
    for own, job in study_jobs(space):
        if not job.folder.result():
            run = job.folder
            run.write_description({"token": run.id, "identity": job.identity, "settings": job.settings})
            run.add_attempt(attempt | {"started": time.time(), "code": fingerprint(own.settings.model.source_files())})
            run.write_history([{"epoch": n} | {name: RNG.random() for name in curves} for n in range(1, 201)])
            run.write_result(Result(200, {name: [200] for name in NETWORKS}, 1.0, time.time()))
            for network, epoch, part in job.missing_scores():
                (path := run.scores(job.parts[part], network, epoch)).parent.mkdir(parents=True, exist_ok=True)
                path.hardlink_to(RNG.choice(stock[part]))


def main() -> None:
    print("Commands, with the peak memory of their largest process")
    with tempfile.TemporaryDirectory() as scratch:
        folder, study = Path(scratch), ("nam2023_table1", "--data", "corpus")
        timed("--help", folder, "--help")
        timed("plan, nine full-size systems", folder, "plan", "nam2023_table1")
        write_corpus(folder / "corpus")
        store_runs(folder)
        timed("report, 9 x 12 runs, 1,168 test and 2,500 validation clips", folder, "report", *study)
        shutil.rmtree(folder / "outputs" / "studies" / "reports")
        timed("report again, written anew from cached scores", folder, "report", *study)
        timed("run, on the finished study", folder, "run", *study)
        store_runs(folder, "runs=112")
        timed("status, 1,008 runs", folder, "status", *study, "--set", "runs=112")


if __name__ == "__main__":
    main()
