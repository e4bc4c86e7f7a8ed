import hashlib

import numpy as np
import pytest
import soundfile

from ablation.data.corpus import DESED_LAYOUT, open_corpus
from ablation.data.selection import select
from ablation.data.settings import DataSettings


class Builder:
    """A small corpus in DESED's layout that a test can damage."""

    def __init__(self, root, cache):
        self.root, self.cache = root, cache

    def folder(self, part):
        return self.root / "audio" / DESED_LAYOUT[part][0]

    def table(self, part):
        return self.root / "metadata" / DESED_LAYOUT[part][1]

    def sound(self, path, content, seconds=0.5, rate=16_000):
        """Noise that is the same exactly when `content` is."""
        rng = np.random.default_rng(list(hashlib.sha256(content.encode()).digest()))
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, rng.integers(-9000, 9000, round(seconds * rate)).astype(np.int16), rate)

    def add(self, part, name, labels="0.1\t0.4\tDog", content=None, **audio):
        self.sound(self.folder(part) / name, content or f"{self.root.name}/{part}/{name}", **audio)
        table = self.table(part)
        if not table.exists():
            table.parent.mkdir(parents=True, exist_ok=True)
            rest = {"weak": "\tevent_labels", "unlabelled": ""}.get(part, "\tonset\toffset\tevent_label")
            table.write_text(f"filename{rest}\n")
        with table.open("a") as file:
            file.write(f"{name}\n" if part == "unlabelled" else f"{name}\t{labels}\n")

    def fill(self, **sizes):
        for part, size in sizes.items():
            for index in range(size):
                label = ("Cat", "Dog")[index % 2]
                self.add(part, f"{index}.wav", label if part == "weak" else f"0.1\t{0.2 + index / 100}\t{label}")
        return self

    def select(self, test=None, **settings):
        return select(open_corpus(self.root), DataSettings(**settings), self.cache, test)


@pytest.fixture
def build(tmp_path):
    return lambda name="données set": Builder(tmp_path / name, tmp_path / "cache")


@pytest.fixture
def corpus(build):
    return build().fill(strong=10, weak=10, unlabelled=4, validation=4, test=4)
