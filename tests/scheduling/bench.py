"""Real jobs on the tiny corpus, each with a saboteur in its network."""

import json
import time
from pathlib import Path

import numpy as np
import psutil

from ablation.data.corpus import open_corpus
from ablation.data.dataset import prepare
from ablation.data.demo import demo_corpus
from ablation.data.selection import select
from ablation.data.settings import DataSettings, Features
from ablation.runs.job import Job
from ablation.runs.sources import read_sources
from ablation.runs.workdir import Workdir
from ablation.scheduling.engine import Ended, Notice
from ablation.training.settings import RunSettings

FEATURES = Features(clip_seconds=2.0, hop=1024, mels=16)
PATIENCE_SECONDS = 120  # only ends a test that would otherwise never end


def tiny_dataset(folder):
    selection = select(open_corpus(demo_corpus(folder, "tiny")), DataSettings(), folder / "cache")
    return prepare(selection, FEATURES, folder / "cache"), selection.test.audio_digest


class Bench:
    def __init__(self, root, dataset):
        self.root, self.workdir = root, Workdir(root / "work")
        self.dataset, self.audio = dataset

    def job(self, name, script="pass", epochs=2):
        """All jobs of as many epochs must give the same scores."""
        path = self.root / f"{name}.txt"
        path.write_text(script)
        saboteur = {"kind": "saboteur:Saboteur", "blocks": [1], "script": str(path)}
        model = {"channels": [4, 4], "pooling": [[2, 4], [1, 4]], "rnn_width": 4, "attention": [saboteur]}
        batch, augmentation = {"strong": 2, "weak": 2, "unlabelled": 2}, {"filter_augment": False}
        training = {"epochs": epochs, "steps_per_epoch": 200 if "linger" in script else 4, "batch": batch}
        settings = RunSettings(features=FEATURES, model=model, training=training | {"augmentation": augmentation})
        return Job(
            name,
            str(self.workdir.run(name).path),
            str(self.dataset),
            {"seed": 0},
            settings.model_dump(mode="json"),
            {"test": self.audio},
            sources=read_sources("saboteur:Saboteur", [Path(__file__).parent]),
        )

    def starts(self, name):
        path = self.root / f"{name}.starts"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def hurry(self, name):
        (self.root / f"{name}.go").touch()


class Diary:
    """What an engine has said so far."""

    def __init__(self, engine):
        self.engine, self.ended, self.notices = engine, {}, []

    def until(self, condition):
        wait_for(lambda: self.listen() or condition(), pause=0 if self.engine.unfinished else 0.05)
        return self

    def finish(self):
        return self.until(lambda: not self.engine.unfinished)

    def listen(self):
        for event in self.engine.poll(0.1):
            match event:
                case Ended(job):
                    assert job.label not in self.ended
                    self.ended[job.label] = event
                case Notice(text):
                    self.notices.append(text)

    def about(self, words):
        return [notice for notice in self.notices if words in notice]


def wait_for(condition, pause=0.05):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def scores(folder):
    files = sorted((folder.path / "scores").rglob("*.npz"))
    assert files
    return {(path.name, key): array.tobytes() for path in files for key, array in np.load(path).items()}
