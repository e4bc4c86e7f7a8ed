import pytest
import torch

from ablation.runs.folder import RunFolder
from ablation.training.bench import random_dataset
from ablation.training.devices import Device
from ablation.training.heartbeat import Heartbeat
from ablation.training.loop import Trainer
from ablation.training.settings import RunSettings


@pytest.fixture
def small():
    def settings(model=(), **training):
        return RunSettings(
            features={"clip_seconds": 1, "mels": 16},
            model={"channels": [4, 8], "pooling": [[2, 4], [2, 4]], "rnn_width": 8, **dict(model)},
            training={
                "epochs": 5,
                "steps_per_epoch": 3,
                "ramp_epochs": 2,
                "learning_rate": 0.02,
                "batch": {"strong": 3, "weak": 2, "unlabelled": 2},
                **training,
            },
        )

    return settings


@pytest.fixture
def trainer(tmp_path):
    def make(settings, name="run", seed=0, device=None):
        device = device or Device(torch.device("cpu"), "float32")
        return Trainer(RunFolder(tmp_path / name), settings, random_dataset(settings, 3, 10, 6), seed, device)

    return make


class StopAt(Heartbeat):
    def __init__(self, folder, stop):
        super().__init__(folder, 15)
        self.stop = stop

    def beat(self):
        self.stop_requested = self.step == self.stop
        super().beat()


@pytest.fixture
def train():
    return lambda trainer, stop=None: trainer.train(StopAt(trainer.folder, stop))
