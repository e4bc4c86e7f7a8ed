import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ablation.training.augmentation import augment, draw
from ablation.training.settings import Augmentation, BatchSizes

PAPER = BatchSizes()


def paper_draws(steps, settings=None):
    return [draw(settings or Augmentation(), PAPER, 626, 128, 4, 0, step) for step in range(steps)]


@given(st.integers(0, 4), st.integers(1, 4), st.integers(0, 3), st.integers(0, 999))
def test_a_batch_is_shifted_mixed_and_masked_clip_by_clip(strong, weak, unlabelled, step):
    sizes, rng = BatchSizes(strong=strong, weak=weak, unlabelled=unlabelled), np.random.default_rng(step)
    mel, labels, tags = (rng.random(shape, np.float32) for shape in ((sizes.total, 42, 16), (strong, 10, 3), (weak, 3)))
    draws = draw(Augmentation(), sizes, 42, 16, 4, 0, step)
    got = augment(*map(torch.tensor, (mel, labels, tags)), draws, 4)

    shifts, partners, shares, kept = (values.tolist() for values in draws[:4])
    rolled = [np.roll(clip, shift, 0) for clip, shift in zip(mel, shifts, strict=True)]
    targets = [np.roll(clip, int(np.floor(shifts[n] / 4)), 0) for n, clip in enumerate(labels)] + list(tags)
    for n in range(strong + weak):
        assert (partners[n] < strong) == (n < strong)
        clip, target = (shares[n] * each[n] + (1 - shares[n]) * each[partners[n]] for each in (rolled, targets))
        if n < strong:
            clip, target = clip * np.array(kept)[:, None], target * np.array(kept[:40:4])[:, None]
        np.testing.assert_allclose(got[0][n], clip, atol=1e-6)
        np.testing.assert_allclose([*got[1], *got[2]][n], target, atol=1e-6)
    for n in range(strong + weak, sizes.total):
        np.testing.assert_array_equal(got[0][n], rolled[n])


def test_the_draws_have_the_papers_distributions():
    draws = paper_draws(600)
    assert np.std([own.shift_B.numpy() for own in draws]) == pytest.approx(90, rel=0.02)

    shares = np.array([own.share_L.numpy() for own in draws])
    assert (shares[:, :12] == shares[:, :1]).all()
    assert (shares[:, 12:] == shares[:, -1:]).all()
    assert shares[:, [0, -1]].var() == pytest.approx(1 / (4 * 1.4), rel=0.05)  # of Beta(0.2, 0.2)
    assert abs(np.corrcoef(shares[:, 0], shares[:, -1])[0, 1]) < 0.15

    masked = [int((own.kept_T == 0).sum()) for own in draws]
    assert (min(masked), max(masked)) == (4 * (156 // 20), 4 * (156 // 5))

    edges = [np.flatnonzero(np.diff(own.student_gain_BF.numpy()).any(0)) + 1 for own in draws]
    assert {len(own) + 1 for own in edges} == {2, 3, 4}
    assert min(np.diff([0, *own, 128]).min() for own in edges) == 4
    decibels = 20 * np.log10([own.student_gain_BF.numpy() for own in draws])
    assert (decibels.min(), decibels.max()) == pytest.approx((-4.5, 6), abs=0.01)
    assert not any(torch.equal(own.student_gain_BF, own.teacher_gain_BF) for own in draws)


def test_the_dcase_mixup_and_the_students_frequency_mask():
    draws = paper_draws(400, Augmentation(mixup={"probability": 0.5}, filter_augment=False, frequency_mask=True))
    assert np.mean([own.partner_L.tolist() != list(range(24)) for own in draws]) == pytest.approx(0.5, abs=0.07)
    assert {width for own in draws for width in (own.student_gain_BF == 0).sum(1).tolist()} == set(range(9))
    assert all((own.teacher_gain_BF == 1).all() for own in draws)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("time_shift", ["shift_B"]),
        ("mixup", ["partner_L", "share_L"]),
        ("time_mask", ["kept_T"]),
        ("filter_augment", ["student_gain_BF", "teacher_gain_BF"]),
    ],
)
def test_turning_one_off_leaves_the_others_draws_alone(name, fields):
    (full,), (less,) = paper_draws(1), paper_draws(1, Augmentation(**{name: False}))
    assert [field for field in full._fields if not torch.equal(getattr(full, field), getattr(less, field))] == fields
