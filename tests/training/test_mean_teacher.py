import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy, mse_loss

from ablation.data.labels import Events
from ablation.runs.sources import install_sources
from ablation.training.augmentation import augment
from ablation.training.batches import Batches, epoch_order
from ablation.training.devices import Device
from ablation.training.inference import forward, infer
from ablation.training.network import Network
from ablation.training.randomness import seed_globals

NOISY = """
import random, numpy, torch

class Noisy(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(1000))

    def forward(self, x):
        return x + 0 * (self.gain.sum() + torch.rand_like(x) + random.random() + numpy.random.rand())
"""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_steps_equal_the_papers_equations_on_the_plain_network(small, trainer):
    settings = small(teacher_decay=0.7)
    fast = trainer(settings)
    student, teacher = Network(settings, 3), Network(settings, 3)
    adam = torch.optim.Adam(student.parameters())

    def scaled(mel):
        db = (20 * torch.log10(mel.clamp(min=1e-5))).clamp(-50, 80)
        low, high = db.amin((0, 1)), db.amax((0, 1))
        return (db - low) / (high - low + 1e-8)

    for step in range(1, 9):
        batch = fast.batches[step - 1]
        mel, labels, tags = augment(*batch, 4)
        ramp = math.exp(-5 * (1 - min(step / 6, 1)) ** 2)
        seed_globals(0, "step", step, torch.device("cpu"))
        with torch.no_grad():
            aim_frame, aim_clip = teacher.crnn(scaled(mel * batch.draws.teacher_gain_BF[:, None]))
        frame, clip = student.crnn(scaled(mel * batch.draws.student_gain_BF[:, None]))
        loss = binary_cross_entropy(frame[:3], labels) + 0.5 * binary_cross_entropy(clip[3:5], tags)
        loss = loss + 2 * ramp * (mse_loss(frame, aim_frame) + mse_loss(clip, aim_clip))
        adam.param_groups[0]["lr"] = 0.02 * ramp
        adam.zero_grad()
        loss.backward()
        adam.step()
        alpha = min(1 - 1 / step, 0.7)
        for average, current in zip(teacher.parameters(), student.parameters(), strict=True):
            average.data = alpha * average.data + (1 - alpha) * current.data

        fast.step()
        assert fast.learner.take_losses(1)["loss"] == pytest.approx(loss.item(), rel=1e-4)

    for plain, ours in ((student, fast.learner.student), (teacher, fast.learner.teacher)):
        for name, value in plain.crnn.state_dict().items():
            # Batch norm cancels a convolution's bias, so Adam follows mere rounding there, and the mean follows it.
            if not name.endswith(("convolution.bias", "running_mean")):
                torch.testing.assert_close(ours.crnn.state_dict()[name], value, atol=2e-4, rtol=1e-3, msg=name)


def test_a_module_that_draws_changes_nothing_else_of_its_seed(small, trainer):
    install_sources({"noisy_gate": {"path": "noisy_gate.py", "text": NOISY}})
    plain, noisy = trainer(small()), trainer(small({"attention": ["noisy_gate:Noisy"]}))
    theirs = noisy.learner.student.state_dict()
    assert all(torch.equal(value, theirs[name]) for name, value in plain.learner.student.state_dict().items())
    for step in range(4):
        torch.testing.assert_close(plain.batches[step], noisy.batches[step], atol=0, rtol=0)
        plain.step()
        noisy.step()
    assert noisy.learner.take_losses(4) == pytest.approx(plain.learner.take_losses(4), rel=1e-4)
    assert not torch.equal(plain.batches[0].mel_BTF, trainer(small(), seed=1).batches[0].mel_BTF)


def test_an_epoch_repeats_no_clip_until_its_stream_has_run_out():
    assert len(set(epoch_order(0, "weak", 0, 1420, 118, 12).flat)) == 1416
    assert set(np.bincount(epoch_order(0, "weak", 0, 10, 5, 5).flat)) == {2, 3}
    assert (epoch_order(0, "weak", 0, 100, 5, 5) != epoch_order(0, "weak", 1, 100, 5, 5)).any()


def test_labels_floor_the_onset_and_ceil_the_offset(small, trainer):
    own = trainer(small())
    events = Events(np.array([1, 0, 0]), np.array([2, 1, 0]), np.array([0.9, 0.192, 0.07]), np.array([7, 0.576, 0.13]))
    strong = replace(own.dataset.strong, truth=replace(own.dataset.strong.truth, events=events))
    labels = Batches(replace(own.dataset, strong=strong), own.settings, 15, 0, own.learner.device, False).frame_labels(
        np.arange(3)
    )
    active = [[np.flatnonzero(frames).tolist() for frames in clip.T] for clip in labels]
    assert active == [[[1, 2], [3, 4, 5, 6, 7, 8], []], [[], [], [14]], [[], [], []]]


@pytest.mark.parametrize("scaling", ["band", "clip"])
def test_a_prediction_does_not_depend_on_its_batch_mates(small, trainer, scaling):
    own = trainer(small(scaling=scaling))
    own.step()
    mel, network, device = own.batches[0].mel_BTF, own.learner.student, own.learner.device
    together, _ = forward(network, [torch.cat([mel[:1], 1000 * mel[1:]])], device)
    np.testing.assert_allclose(forward(network, [mel[:1]], device)[0][0], together[0], atol=1e-6)
    assert network.training


@pytest.mark.parametrize(
    "batch", [{"strong": 2, "weak": 0, "unlabelled": 0}, {"strong": 0, "weak": 2, "unlabelled": 1}]
)
def test_a_missing_stream_adds_no_loss(small, trainer, batch):
    own = trainer(small(batch=batch))
    own.step()
    losses = own.learner.take_losses(1)
    assert [losses[f"{name}_loss"] > 0 for name in ("strong", "weak")] == [batch["strong"] > 0, batch["weak"] > 0]
    assert math.isfinite(losses["loss"])


@needs_gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("auto", 5e-2)])
@pytest.mark.parametrize("model", [{}, {"attention": ["se", "tfwse"]}, {"convolution": "fdy"}])
def test_replayed_gpu_steps_follow_the_cpus(small, trainer, model, precision, tolerance):
    settings = small(model | {"dropout": 0})
    cpu, gpu = trainer(settings), trainer(settings, device=Device.choose(precision))
    for _ in range(10):
        cpu.step()
        gpu.step()
        assert gpu.learner.take_losses(1)["loss"] == pytest.approx(cpu.learner.take_losses(1)["loss"], rel=tolerance)
    assert gpu.learner._run.graph is not None
    scores = [infer(own.learner.teacher, own.validation["validation"], settings).clip_WK for own in (cpu, gpu)]
    np.testing.assert_allclose(*scores, atol=20 * tolerance)


@needs_gpu
def test_a_gpu_step_never_waits_for_the_device(small, trainer):
    gpu = trainer(small(), device=Device.choose("auto"))
    for _ in range(5):
        gpu.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        gpu.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert gpu.learner.steps == 6
