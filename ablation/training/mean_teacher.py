"""One step of mean-teacher training."""

import math
import os
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, mse_loss

from ablation.runs.folder import NetworkName
from ablation.training.augmentation import augment
from ablation.training.batches import Batch
from ablation.training.devices import Device
from ablation.training.graphs import NO_GRAPHS, Graphed
from ablation.training.network import Network
from ablation.training.randomness import seed_globals
from ablation.training.settings import RunSettings, Training

LOSSES = ("loss", "strong_loss", "weak_loss", "consistency_loss")


def ramp(settings: Training, step: int) -> float:
    """The factor on the learning rate and the consistency weight at a step, counted from 1."""
    length = settings.ramp_epochs * (settings.steps_per_epoch or 0)
    return math.exp(-5 * (1 - step / length) ** 2) if step < length else 1.0


def cross_entropy(score: Tensor, label: Tensor) -> Tensor:
    if not len(label):
        return score.new_zeros(())
    # A NaN would be an assertion here. It reaches the total through the consistency loss instead.
    return binary_cross_entropy(score.nan_to_num().clamp(0, 1), label)


class MeanTeacher:
    def __init__(self, settings: RunSettings, classes: int, seed: int, device: Device) -> None:
        self.settings, self.seed, self.device = settings, seed, device
        self.student = Network(settings, classes, seed).placed_on(device.torch)
        self.teacher = Network(settings, classes, seed).placed_on(device.torch).requires_grad_(False)
        self.teacher.load_state_dict(self.student.state_dict())
        self.networks: Mapping[NetworkName, Network] = {"student": self.student, "teacher": self.teacher}
        self._averages: list[Tensor] = list(self.teacher.parameters())
        self._parameters: list[Tensor] = list(self.student.parameters())

        self.steps = 0
        # What changes from step to step lives on the device, where a replayed graph finds it.
        self.schedule = torch.zeros(3, device=device.torch)
        self.learning_rate, self.consistency_weight, self.student_share = self.schedule
        self.loss_sums = torch.zeros(len(LOSSES), dtype=torch.float64, device=device.torch)
        self.optimiser = torch.optim.Adam(
            self.student.parameters(), self.learning_rate, fused=True, capturable=device.is_cuda
        )
        # A graph would freeze whatever a user's module decides or draws in Python.
        replayable = device.is_cuda and not settings.model.user_modules() and not os.environ.get(NO_GRAPHS)
        self._run = Graphed(self._update) if replayable else self._update

    def step(self, batch: Batch) -> None:
        """Queue one update. Nothing here waits for the device."""
        self.steps += 1
        training = self.settings.training
        factor = ramp(training, self.steps)
        decay = min(1 - 1 / self.steps, training.teacher_decay)
        values = [training.learning_rate * factor, training.consistency_weight * factor, 1 - decay]
        self.schedule.copy_(self.device.receive(torch.tensor(values)))
        seed_globals(self.seed, "step", self.steps, self.device.torch)
        self._run(batch)

    def _update(self, batch: Batch) -> None:
        mel_BTF, frame_STK, tags_WK = augment(*batch, self.settings.model.time_pooling)
        strong, weak = slice(len(frame_STK)), slice(len(frame_STK), len(frame_STK) + len(tags_WK))

        with self.device.autocast():
            with torch.no_grad():  # first, so that its maps are freed before the student's are kept
                target_BTK, target_BK = self.teacher(mel_BTF * batch.draws.teacher_gain_BF[:, None])
            frame_BTK, clip_BK = self.student(mel_BTF * batch.draws.student_gain_BF[:, None])

        strong_loss = cross_entropy(frame_BTK[strong], frame_STK)
        weak_loss = cross_entropy(clip_BK[weak], tags_WK)
        consistency = mse_loss(frame_BTK, target_BTK) + mse_loss(clip_BK, target_BK)
        loss = strong_loss + self.settings.training.weak_weight * weak_loss + self.consistency_weight * consistency

        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()
        with torch.no_grad():
            differences = torch._foreach_sub(self._parameters, self._averages)
            torch._foreach_mul_(differences, self.student_share)
            torch._foreach_add_(self._averages, differences)
            self.loss_sums += torch.stack([loss, strong_loss, weak_loss, consistency])

    def take_losses(self, steps: int) -> dict[str, float]:
        """The mean losses since the last call."""
        means = dict(zip(LOSSES, (self.loss_sums / steps).tolist(), strict=True))
        self.loss_sums.zero_()
        return means

    def snapshot(self) -> dict[str, Any]:
        """A copy on the host of all that the next step depends on."""

        def copied(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
            return {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}

        return {
            "steps": self.steps,
            "loss_sums": self.loss_sums.to("cpu", copy=True),
            "optimiser": {index: copied(state) for index, state in self.optimiser.state_dict()["state"].items()},
            **{name: copied(network.state_dict()) for name, network in self.networks.items()},
        }

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        self.steps = snapshot["steps"]
        self.loss_sums.copy_(snapshot["loss_sums"])
        for name, network in self.networks.items():
            network.load_state_dict(snapshot[name])
        for index, state in snapshot["optimiser"].items():
            parameter = self._parameters[index]  # fused Adam needs its moments in the parameter's memory layout
            self.optimiser.state[parameter] = {
                name: value.to(parameter.device) if name == "step" else torch.empty_like(parameter).copy_(value)
                for name, value in state.items()
            }
