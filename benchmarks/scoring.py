"""Our scorer beside psds_eval, sed_eval and sed_scores_eval, in one run.

    python benchmarks/scoring.py [FOLDER]

FOLDER holds DESED's validation.tsv and validation_durations.tsv, one system's tables at 50 thresholds in
detections/, and detections_0.5.csv. Without it, labels and tables of the same size are simulated.
Frame scores are always simulated.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ablation.data.labels import Events, Truth
from ablation.data.tables import read_detections, read_truth, write_events, write_rows
from ablation.scoring.evaluate import evaluate, evaluate_frames, evaluate_table, evaluate_tables
from ablation.scoring.frames import RawScores, detect, postprocess
from ablation.scoring.psds import THRESHOLDS
from ablation.scoring.reference import Reference
from ablation.scoring.settings import Decoding, Evaluation, Metrics
from ablation.scoring.tune import tune_decoding
from ablation.scoring.validation import selection_score

FRAMES, FRAME_SAMPLES, SAMPLE_RATE = 156, 1024, 16_000
DESED_MEDIANS = (5, 11, 5, 5, 5, 67, 61, 49, 5, 17)
BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data" / "desed_validation"

# What a user of psds_eval runs for the two scores of a folder.
OFFICIAL_COMMAND = """
import pathlib, sys
import pandas as pd
from psds_eval import PSDSEval
truth, durations = (pd.read_csv(path, sep="\\t") for path in sys.argv[1:3])
tables = [pd.read_csv(path, sep="\\t").dropna() for path in sorted(pathlib.Path(sys.argv[3]).iterdir())]
for criterion, alpha_ct in ((0.7, 0), (0.1, 0.5)):
    judge = PSDSEval(criterion, criterion, 0.3, ground_truth=truth, metadata=durations)
    for table in tables:
        judge.add_operating_point(table)
    print(judge.psds(alpha_ct, 1, 100).value)
"""


def simulate_truth(clips: int, classes: int) -> Truth:
    """Like DESED: 10 s clips with one or two classes and about 3.6 events each."""
    rng = np.random.default_rng(0)
    clip = np.sort(rng.integers(clips, size=round(4.6 * clips)))
    label = rng.integers(classes, size=(clips, 2))[clip, (rng.random(len(clip)) < 0.3).astype(int)]
    onset = rng.uniform(0, 9.5, len(clip)).round(3)
    offset = np.minimum(onset + 0.2 + rng.exponential(0.3 + 0.3 * (label % 5)), 10).round(3)
    names = tuple(f"{number}.wav" for number in range(clips)), tuple(f"class{k:03}" for k in range(classes))
    given = Truth(*names, np.full(clips, 10.0), Events(clip, label, onset, offset))
    return Truth(*names, given.durations, Reference(given).events)


def simulate_network(truth: Truth, seed: int = 0) -> RawScores:
    """A network of about the papers' quality, whose errors last for frames, for seconds or for a whole clip."""
    from scipy.ndimage import gaussian_filter1d

    rng, clips = np.random.default_rng(seed), len(truth.clips)
    frame_WTK = np.empty((clips, FRAMES, len(truth.classes)), np.float32)
    for label in range(len(truth.classes)):
        own, active_WT = truth.events.take(truth.events.label == label), np.zeros((clips, FRAMES), np.float32)
        edges = (np.rint(times * SAMPLE_RATE / FRAME_SAMPLES).astype(int) for times in (own.onset, own.offset))
        for clip, first, stop in zip(own.clip, *edges, strict=True):
            active_WT[clip, first:stop] = 1
        noise_WT = rng.standard_normal((clips, FRAMES), np.float32)
        logit_WT = gaussian_filter1d(7 * active_WT + 4 * noise_WT, 2) + 0.2 * noise_WT + rng.normal(-6, 2, (clips, 1))
        frame_WTK[:, :, label] = 1 / (1 + np.exp(-logit_WT))
    clip_WK = frame_WTK.max(axis=1) * np.float32(0.98)
    return RawScores(frame_WTK, clip_WK, np.arange(clips), np.zeros(clips), FRAME_SAMPLES, SAMPLE_RATE)


def desed_decoding(truth: Truth, *, weak_masking: bool = True) -> Decoding:
    medians = {name: DESED_MEDIANS[label % 10] for label, name in enumerate(truth.classes)}
    return Decoding(weak_masking=weak_masking, class_medians=medians)


def simulate_folder(folder: Path) -> Path:
    truth = simulate_truth(1168, 10)
    frames = postprocess(simulate_network(truth), truth.durations, truth.classes, Decoding())
    write_events(folder / "validation.tsv", truth.events, truth.clips, truth.classes)
    write_rows(folder / "validation_durations.tsv", ["filename", "duration"], [(clip, 10.0) for clip in truth.clips])
    for threshold in THRESHOLDS:
        write_events(folder / "detections" / f"{threshold}.tsv", detect(frames, threshold), truth.clips, truth.classes)
    write_events(folder / "detections_0.5.csv", detect(frames, 0.5), truth.clips, truth.classes)
    return folder


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def show(what: str, theirs: float, ours: float, target: int) -> None:
    print(f"{what:<44}{theirs:>8.2f} s{ours:>8.3f} s{theirs / ours:>7.1f}x   target {target}x", flush=True)


def compare_tables(folder: Path, truth: Truth) -> None:
    import psds_eval  # noqa: F401  Imports stay out of the timing.
    import sed_eval  # noqa: F401

    from ablation.scoring import official

    tables = [read_detections(path, truth) for path in sorted((folder / "detections").iterdir())]
    table, metrics = read_detections(folder / "detections_0.5.csv", truth), Metrics()

    def theirs() -> None:
        for scenario in metrics.scenarios.values():
            official.psds(tables, truth.events, truth.durations, scenario)
        official.intersection_f1(table, truth.events, truth.durations, metrics.intersection)
        official.collar_and_segment_f1(table, truth.events, metrics)

    ours = seconds(lambda: (evaluate_tables(tables, truth, metrics), evaluate_table(table, truth, metrics)), 5)
    show("All metrics, tables loaded", seconds(theirs), ours, 50)


def compare_exact(truth: Truth) -> None:
    from sed_scores_eval.base_modules.scores import create_score_dataframe
    from sed_scores_eval.intersection_based import psds

    frames = postprocess(simulate_network(truth), truth.durations, truth.classes, Decoding())
    scores, labels = {}, {name: [] for name in truth.clips}
    for clip, name in enumerate(truth.clips):
        edges, score_TK = frames.clip(clip)
        scores[name] = create_score_dataframe(score_TK, edges, list(truth.classes))
    events = Reference(truth).events
    for clip, onset, offset, label in zip(events.clip, events.onset, events.offset, events.label, strict=True):
        labels[truth.clips[clip]].append((onset, offset, truth.classes[label]))
    given = scores, labels, dict(zip(truth.clips, truth.durations, strict=True))

    def theirs() -> None:
        psds(*given, dtc_threshold=0.7, gtc_threshold=0.7, alpha_st=1)
        psds(*given, dtc_threshold=0.1, gtc_threshold=0.1, cttc_threshold=0.3, alpha_ct=0.5, alpha_st=1)

    ours = seconds(lambda: evaluate_frames(frames, truth, Metrics()), 5)
    show("Exact PSDS (ours with all other metrics)", seconds(theirs), ours, 10)


def compare_commands(folder: Path) -> None:
    truth, durations, tables = (folder / name for name in ("validation.tsv", "validation_durations.tsv", "detections"))
    ours = [Path(sys.executable).with_name("ablation"), "score", "--truth", truth, "--durations", durations, tables]
    theirs = [sys.executable, "-c", OFFICIAL_COMMAND, truth, durations, tables]
    times = [
        seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True)) for command in (theirs, ours)
    ]
    show("`ablation score` on 50 tables", *times, 4)


def time_a_study(test: Truth) -> None:
    validation = simulate_truth(2500, len(test.classes))
    on_test, on_validation = simulate_network(test), simulate_network(validation)
    for_test, for_validation = (Evaluation(decoding=desed_decoding(truth)) for truth in (test, validation))
    selecting = desed_decoding(validation, weak_masking=False)
    jobs = {
        "A network: test clips, 200 resamples": lambda: evaluate(on_test, test, for_test, resamples=200),
        "A network: 2,500 validation clips": lambda: evaluate(on_validation, validation, for_validation),
        "An epoch: two networks' selection scores": lambda: [
            selection_score(on_validation, validation, None, None, selecting) for _ in range(2)
        ],
    }
    for what, work in jobs.items():
        print(f"{what:<54}{seconds(work, 3):>8.3f} s", flush=True)
    tuning = seconds(lambda: tune_decoding([on_validation] * 24, validation, for_validation, "psds1"))
    print(f"{'Tuning the post-processing of a variant':<54}{tuning:>8.3f} s", flush=True)


def score_a_large_set() -> None:
    """In a process of its own, whose peak memory is then this job's."""
    truth = simulate_truth(15_000, 300)
    raw = simulate_network(truth)
    took = seconds(lambda: evaluate(raw, truth, Evaluation(), resamples=200))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([took, peak - raw.frame_WTK.nbytes]))


def main(folder: Path | None = None) -> None:
    folder = folder or (BESIDE_CHECKOUT if BESIDE_CHECKOUT.is_dir() else None)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        print(f"Scoring {'DESED' if folder else 'simulated'} tables on {os.cpu_count()} cores")
        print(f"{'':<44}{'official':>10}{'ours':>10}")
        folder = folder or simulate_folder(Path(scratch))
        truth = read_truth(folder / "validation.tsv", folder / "validation_durations.tsv")
        compare_tables(folder, truth)
        compare_exact(truth)
        compare_commands(folder)
    time_a_study(truth)
    child = subprocess.run([sys.executable, __file__, "--large"], check=True, stdout=subprocess.PIPE)
    took, extra = json.loads(child.stdout)
    print(f"{'15,000 clips of 300 classes':<54}{took:>8.1f} s, {extra / 1e9:.2f} GB beside the scores; target 4 GB")


if __name__ == "__main__":
    if sys.argv[1:] == ["--large"]:
        score_a_large_set()
    else:
        main(*map(Path, sys.argv[1:2]))
