import copy
import importlib.util
from pathlib import Path

import pytest
import torch

from ablation.errors import InputError
from ablation.models.crnn import build_model
from ablation.models.randomness import derive, dropout
from ablation.models.settings import ModelSettings

X = torch.rand(3, 21, 16, generator=torch.Generator())


def small(seed=0, **changes):
    settings = {"channels": [4, 8, 8], "pooling": [(2, 2), (2, 2), (1, 2)], "rnn_width": 5} | changes
    return build_model(ModelSettings(**settings), frames=21, mels=16, classes=3, seed=seed)


@pytest.mark.parametrize(
    ("system", "changes"),
    [("baseline", {}), ("se+tfwse", {"attention": ["se", "tfwse"]}), ("fdy", {"convolution": "fdy"})],
)
def test_the_network_is_the_yardsticks(system, changes):
    spec = importlib.util.spec_from_file_location("yardstick", Path(__file__).parents[2] / "benchmarks/yardstick.py")
    yardstick = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(yardstick)
    theirs, ours = yardstick.CRNN(system), build_model(ModelSettings(**changes), frames=12, mels=128, classes=10)
    for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data.copy_(own.reshape(other.shape))
    x_BTF = torch.rand(2, 12, 128, generator=torch.Generator())
    for model, x in ((ours, x_BTF), (theirs, x_BTF.mT)):
        model.eval()
        for layer in model.modules():  # the batch's statistics keep the signal alive through seven blocks
            layer.training = isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d)
        model.result = model(x)
    torch.testing.assert_close(ours.result, theirs.result)


def test_scores_are_float32_probabilities_under_autocast():
    model = small(attention=["pa", "se"], convolution="fdy")
    with torch.autocast("cpu", torch.bfloat16):
        frame, clip = model(X)
    assert (frame.shape, clip.shape, model.output_frames) == ((3, 5, 3), (3, 3), 5)
    assert frame.dtype == clip.dtype == torch.float32
    assert (clip >= frame.amin(1)).all()
    assert (clip <= frame.amax(1)).all()


def test_the_order_of_se_and_tfwse_matters_though_they_start_equal():
    one, other = small(attention=["se", "tfwse"]).eval(), small(attention=["tfwse", "se"]).eval()
    se, tfwse = one.blocks[0].after_activation
    torch.testing.assert_close(se.state_dict(), other.blocks[0].after_activation[1].state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(tfwse.state_dict(), other.blocks[0].after_activation[0].state_dict(), rtol=0, atol=0)
    x = 5 * torch.rand(2, 4, 21, 16, generator=torch.Generator())
    assert (one.blocks[0].after_activation(x) - other.blocks[0].after_activation(x)).abs().max() > 0.01


def test_layers_that_coincide_start_equal_whatever_else_draws(user_module):
    greedy = user_module("""
        def __init__(self, shape):
            super().__init__()
            self.weight = nn.Parameter(torch.randn(shape.channels, 1, 1))
    """)
    plain = small().state_dict()
    rich = small(attention=[{"kind": greedy, "position": "norm"}, "se"], convolution={"kind": "fdy", "blocks": [2]})
    shared = plain.keys() & rich.state_dict().keys()
    assert len(shared) == len(plain) - 2
    assert all(torch.equal(plain[name], rich.state_dict()[name]) for name in shared)
    assert torch.equal(small(channels=[4, 8, 6]).rnn.weight_hh_l0, plain["rnn.weight_hh_l0"])


def test_what_an_import_draws_does_not_change_the_first_build(user_module):
    kind = user_module("""
        table = torch.rand(3)
        def __init__(self, shape):
            super().__init__()
            self.weight = nn.Parameter(torch.randn(2))
    """)
    torch.testing.assert_close(small(norm=kind).state_dict(), small(norm=kind).state_dict(), rtol=0, atol=0)


def test_seeds_blocks_and_repeats_start_differently():
    model, other = small(channels=[4, 4, 4], attention=["se", "se"]), small(seed=1, channels=[4, 4, 4])
    assert not torch.equal(model.rnn.weight_hh_l0, other.rnn.weight_hh_l0)
    assert not torch.equal(model.blocks[1].convolution.weight, other.blocks[1].convolution.weight)
    assert not torch.equal(model.blocks[1].convolution.weight, model.blocks[2].convolution.weight)
    assert not torch.equal(*(layer.reduce.weight for layer in model.blocks[0].after_activation))


def test_building_leaves_the_generator_alone():
    before = torch.get_rng_state()
    small(convolution="fdy")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_module_that_draws_moves_no_mask_of_student_or_teacher(one_liner):
    def two_passes(model):
        torch.manual_seed(3)
        return model(X)[0], copy.deepcopy(model)(X)[0]

    student, teacher = two_passes(small())
    torch.testing.assert_close(
        two_passes(small(attention=[one_liner("x + 0 * torch.rand_like(x)")])), (student, teacher)
    )
    assert (student - teacher).abs().max() > 0.01


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_masks_drop_their_share_without_pattern(share):
    count = 2**20
    one, other = (dropout(torch.ones(count), share, derive(key)) for key in range(2))
    assert one.unique().tolist() == pytest.approx([0, 1 / (1 - share)])
    assert (one == 0).float().mean().item() == pytest.approx(share, abs=0.002)
    for neighbour in (other, *(one.roll(lag) for lag in (1, 2, 3, 32, 256, 4096, 2**15, 2**16, 2**18))):
        assert abs(torch.corrcoef(torch.stack([one, neighbour]))[0, 1]) < 5 / count**0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"norm": {"kind": "ssn", "groups": 3}},
            "3 groups do not divide block 1's 16 frequency bins. The nearest counts that fit are 2 and 4.",
        ),
        ({"norm": {"kind": "group", "groups": 5}}, "5 groups do not divide block 2's 8 channels.* 4 and 8"),
        ({"pooling": [(2, 4), (2, 4), (1, 2)]}, "block 3 pools 2 frequency bins into one, but its map has only 1"),
        ({"pooling": [(8, 2), (4, 2), (1, 2)]}, "block 2 pools 4 frames into one, but its map has only 2"),
        ({"pooling": [(8, 2), (1, 2), (1, 2)], "padding": 0}, "block 2's convolution needs 3 frames and gets 2"),
    ],
)
def test_a_shape_that_cannot_work_names_block_and_cause(changes, message):
    with pytest.raises(InputError, match=message):
        small(**changes)
