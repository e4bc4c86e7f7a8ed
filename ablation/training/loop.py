"""Trains one run, from its newest checkpoint to its last epoch."""

import logging
import math
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from ablation.data.cache import window_bytes
from ablation.data.dataset import Dataset
from ablation.errors import AblationError
from ablation.runs.folder import NETWORKS, NetworkName, Result, RunFolder
from ablation.scoring.frames import RawScores
from ablation.scoring.validation import selection_score
from ablation.training import checkpoints
from ablation.training.batches import STREAMS, Batches, Mels
from ablation.training.devices import Device
from ablation.training.heartbeat import Heartbeat, StopRequested
from ablation.training.inference import infer
from ablation.training.mean_teacher import MeanTeacher, ramp
from ablation.training.settings import RunSettings

VALIDATION_PARTS = ("validation", "weak_validation")
RESIDENT_SHARE = 0.4  # of a run's share of the card, for features

log = logging.getLogger(__name__)


class DivergedError(AblationError):
    pass


class Trainer:
    def __init__(
        self, folder: RunFolder, settings: RunSettings, dataset: Dataset, seed: int, device: Device, neighbours: int = 0
    ) -> None:
        self.folder, self.settings, self.dataset = folder, settings, dataset
        self.learner = MeanTeacher(settings, len(dataset.classes), seed, device)
        resident = device.is_cuda and self._features_fit(neighbours)
        self.batches = Batches(dataset, settings, self.learner.student.crnn.output_frames, seed, device, resident)
        self.validation = {
            part: Mels(windows, device, resident) for part in VALIDATION_PARTS if len(windows := getattr(dataset, part))
        }
        self.history: list[dict[str, float]] = []
        self.clerk = ThreadPoolExecutor(1)  # scores and writes each epoch while the next one trains
        self.filed: Future[None] | None = None

    def _features_fit(self, neighbours: int) -> bool:
        windows = sum(len(getattr(self.dataset, part)) for part in STREAMS + VALIDATION_PARTS)
        free, total = torch.cuda.mem_get_info()
        size = windows * window_bytes(self.settings.features)
        return size < RESIDENT_SHARE * min(free, total / (neighbours + 1))

    def step(self) -> None:
        self.learner.step(self.batches[self.learner.steps])

    def train(self, heartbeat: Heartbeat) -> Result:
        training, learner = self.settings.training, self.learner
        per_epoch = training.steps_per_epoch
        assert per_epoch is not None, "planning fills in the steps per epoch"
        if snapshot := checkpoints.read_checkpoint(self.folder, training):
            learner.restore(snapshot)
            self.history = snapshot["history"]
            log.info("Resuming at step %d, after epoch %d.", learner.steps, len(self.history))
        self.folder.write_history(self.history)
        heartbeat.start(learner.steps, len(self.history), snapshot["seconds"] if snapshot else 0.0)

        try:
            for epoch in range(len(self.history) + 1, training.epochs + 1):
                while learner.steps < epoch * per_epoch:
                    heartbeat.beat()
                    self.step()
                    heartbeat.step = learner.steps
                self.end_epoch(epoch, heartbeat)
                heartbeat.epoch = epoch
        except StopRequested:
            self.wait_for_clerk()
            self._write(learner.snapshot() | {"seconds": heartbeat.seconds})
            log.info("Stopped at step %d.", learner.steps)
            raise
        finally:
            self.clerk.shutdown()
        self.wait_for_clerk()
        best = {str(name): checkpoints.best_epochs(self.history, name, training) for name in NETWORKS}
        return Result(training.epochs, best, heartbeat.seconds, time.time())

    def end_epoch(self, epoch: int, heartbeat: Heartbeat) -> None:
        raw = {
            name: {part: infer(network, mels, self.settings, heartbeat.beat) for part, mels in self.validation.items()}
            for name, network in self.learner.networks.items()
        }
        self.file_epoch(epoch, raw, heartbeat.seconds)

    def file_epoch(self, epoch: int, raw: Mapping[NetworkName, Mapping[str, RawScores]], seconds: float) -> None:
        """Hand an epoch to the clerk. This is all that scoring and the checkpoint hold training up for."""
        self.wait_for_clerk()
        training = self.settings.training
        losses = self.learner.take_losses(training.steps_per_epoch or 1)
        finite = all(np.isfinite(scores.clip_WK).all() for parts in raw.values() for scores in parts.values())
        if not (finite and math.isfinite(losses["loss"])):
            raise DivergedError(f"The loss or the scores stopped being numbers in epoch {epoch}.")
        row = {"epoch": epoch, "learning_rate": training.learning_rate * ramp(training, self.learner.steps), **losses}
        self.filed = self.clerk.submit(self._record, row, raw, self.learner.snapshot() | {"seconds": seconds})

    def wait_for_clerk(self) -> None:
        if self.filed:
            self.filed.result()

    def _record(
        self, row: dict[str, float], raw: Mapping[NetworkName, Mapping[str, RawScores]], snapshot: dict[str, Any]
    ) -> None:
        truth, tags = self.dataset.validation.truth, self.dataset.weak_validation.tags
        assert truth is not None, "a selection always has validation clips"
        decoding = self.settings.training.validation
        for name, parts in raw.items():
            scores = selection_score(parts["validation"], truth, parts.get("weak_validation"), tags, decoding)
            row[f"{name}_validation"] = float(scores.pop("score"))
            row.update({f"{name}_{metric}": float(value) for metric, value in scores.items()})
        self.history.append(row)
        self._write(snapshot)
        log.info("%s", ", ".join(f"{name} {value:.4g}" for name, value in row.items()))

    def _write(self, snapshot: dict[str, Any]) -> None:
        checkpoints.write_checkpoint(self.folder, snapshot | {"history": self.history}, self.settings.training)
