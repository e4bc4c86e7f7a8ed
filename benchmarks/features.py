"""Feature extraction, the time to open a cached corpus, and the memory that workers share."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from ablation.data.audio import write_wav
from ablation.data.corpus import DESED_CLASSES, DESED_LAYOUT, DESED_SIZES, open_corpus
from ablation.data.dataset import Dataset, prepare
from ablation.data.features import mel_filters
from ablation.data.parallel import cores
from ablation.data.selection import select
from ablation.data.settings import DataSettings, Features
from ablation.data.tables import EVENT_COLUMNS, write_rows

RATE = 16_000
WORKERS = 2


def write_corpus(root: Path, clips: int, samples: int) -> None:
    """Noise in DESED's layout and proportions, with three events a strong clip."""
    rng = np.random.default_rng(0)
    for part, size in DESED_SIZES.items():
        audio, labels, _ = DESED_LAYOUT[part]
        folder, table = root / "audio" / audio, root / "metadata" / labels
        folder.mkdir(parents=True)
        count = round(clips * size / sum(DESED_SIZES.values()))
        names = [f"Y{part[0]}{index:010}_0.000_10.000.wav" for index in range(count)]
        for name in names:
            write_wav(folder / name, rng.random(samples, np.float32) - 0.5, RATE)
        if part == "unlabelled":
            write_rows(table, ["filename"], zip(names))
        elif part == "weak":
            write_rows(table, ["filename", "event_labels"], ((name, "Cat,Dog") for name in names))
        else:
            rows = ((name, 0.0, samples / RATE, DESED_CLASSES[k]) for name in names for k in rng.integers(10, size=3))
            write_rows(table, EVENT_COLUMNS, rows)


def read_everything(folder: Path) -> tuple[int, int]:
    """The bytes of the cache that this worker has in memory, and those of them that are a copy of its own."""
    dataset = Dataset.load(folder)
    for windows in (dataset.strong, dataset.weak, dataset.unlabelled, dataset.validation, dataset.test):
        for index in range(len(windows)):
            windows.read([index])
    maps = [region for region in psutil.Process().memory_maps() if region.path.endswith(".f32")]
    return sum(region.rss for region in maps), sum(region.anonymous for region in maps)


def extraction(scratch: Path, clips: int) -> None:
    features, cache = Features(), scratch / "cache"
    write_corpus(scratch / "corpus", clips, features.samples)
    mel_filters(features)  # Importing torch is paid once, however large the corpus.
    start = time.perf_counter()
    selection = select(open_corpus(scratch / "corpus"), DataSettings(), cache)
    checked = time.perf_counter()
    folder = prepare(selection, features, cache)
    end = time.perf_counter()
    print(f"Features of {clips} clips of 10 s from 16 kHz WAV, on {cores()} cores")
    print(f"  extraction              {clips / (end - checked):6.0f} clips/s (target 100)")
    print(f"  with the first check    {clips / (end - start):6.0f} clips/s")
    if psutil.LINUX:
        with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for number, (resident, own) in enumerate(pool.map(read_everything, [folder] * WORKERS), start=1):
                print(
                    f"  worker {number} maps {resident / 1e6:.0f} MB of the cache, {own / 1e6:.0f} MB as its own copy"
                )


def opening(scratch: Path, clips: int) -> None:
    # Opening reads neither audio nor features, so both are as small as they can be.
    features, cache = Features(clip_seconds=0.01, n_fft=64, hop=160, mels=2), scratch / "cache"
    write_corpus(scratch / "corpus", clips, features.samples)
    time.sleep(0.1)  # Files that have only just changed are not remembered.
    prepare(select(open_corpus(scratch / "corpus"), DataSettings(), cache), features, cache)
    start = time.perf_counter()
    selection = select(open_corpus(scratch / "corpus"), DataSettings(), cache)
    selected = time.perf_counter()
    folder = prepare(selection, features, cache)
    prepared = time.perf_counter()
    Dataset.load(folder)
    end = time.perf_counter()
    print(
        f"  {clips:7,} clips: check and select {selected - start:5.2f} s, find features {prepared - selected:5.2f} s, "
        f"load in a worker {end - prepared:5.2f} s; {(end - start) / clips * 1e6:.0f} us a clip"
    )


def main(clips: int = 1000, sizes: tuple[int, ...] = (26_000, 260_000)) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        extraction(Path(scratch), clips)
    print("Opening a cached corpus")
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            opening(Path(scratch), size)


if __name__ == "__main__":
    main()
