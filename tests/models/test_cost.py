import subprocess
import sys

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from ablation.errors import InputError
from ablation.models.cost import cost
from ablation.models.crnn import build_model
from ablation.models.settings import ModelSettings

DESED = {"frames": 626, "mels": 128, "classes": 10}
SIZES = {"frames": 12, "mels": 8, "classes": 2}
SMALL = {"channels": [4, 6], "pooling": [(2, 2), (1, 2)], "rnn_width": 3}


def small_cost(**changes):
    return cost(ModelSettings(**SMALL | changes), **SIZES)


@pytest.mark.parametrize(
    ("attention", "parameters"),
    [
        ([], 4_427_956),
        (["se"], 4_537_012),
        (["tse"], 4_537_012),
        (["fwse"], 4_438_932),
        (["tfwse"], 4_438_932),
        (["se", "tfwse"], 4_547_988),
        (["tfwse", "se"], 4_547_988),
        (["c2d"], 4_428_820),
    ],
)
def test_parameters_of_nam_2023(attention, parameters):
    assert cost(ModelSettings(attention=attention), **DESED).parameters == parameters


def test_arithmetic_of_nam_2023():
    baseline, fdy = cost(ModelSettings(), **DESED), cost(ModelSettings(convolution="fdy"), **DESED)
    assert (round(baseline.macs / 1e9, 3), baseline.output_frames) == (3.646, 156)
    assert (round(fdy.macs / 1e9, 2), fdy.parameters) == (11.93, 11_061_468)


def test_maps_of_kim_2022():
    pooling = [(2, 2), (2, 2), (1, 2), (1, 2), (1, 2), (1, 1), (1, 4)]
    found = cost(ModelSettings(padding=[2, 2, 2, 1, 1, 0, 0], pooling=pooling, norm="ssn"), **DESED)
    maps = [(628, 128), (316, 64), (160, 32), (160, 16), (160, 8), (158, 4), (156, 4)]
    assert ([(shape.frames, shape.frequencies) for shape in found.maps], found.output_frames) == (maps, 156)


def test_macs_are_what_torch_counts():
    changes = {"convolution": "fdy", "attention": ["se", "tse", "fwse", "tfwse", "c2d", "eca"], "rnn_layers": 3}
    model = build_model(ModelSettings(**SMALL | changes), **SIZES).eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 12, 8))
    assert small_cost(**changes).macs == counter.get_total_flops() // 2


def test_a_users_convolution_is_counted_like_ours(user_module):
    kind = user_module("""
        def __init__(self, shape, out_channels, padding):
            super().__init__()
            self.layer = nn.Conv2d(shape.channels, out_channels, 3, padding=padding)
        def forward(self, x):
            return self.layer(x)
    """)
    before = torch.get_rng_state()
    assert small_cost(convolution=kind, padding=[2, 0]) == small_cost(padding=[2, 0])
    assert torch.equal(torch.get_rng_state(), before)
    with pytest.raises(InputError, match=r'gets "padding" from model\.channels and model\.padding'):
        small_cost(convolution={"kind": kind, "padding": 3})


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (
            "x + 1 / 0",
            r"in block 2, given .*frames .* forward pass at .*their_module_\d+\.py:8: ZeroDivisionError",
        ),
        ("nn.functional.linear(x, torch.ones(9, 9))", r"forward pass at .*their_module_\d+\.py:8: RuntimeError"),
        ("x.mean(3)", r"block 2 returned the shape \(3, 6, 6\) .* must return \(3, 6, 6, 4\)"),
        ("x, x", "returned tuple"),
        ("x.long()", "returned torch.int64"),
        ("(x - 2).log()", "NaN or infinity"),
        ("x.detach()", "passes no gradient"),
        ("x.sigmoid().mul_(2)", r"backward pass at .*their_module_\d+\.py:8: .*inplace operation"),
        ("x.squeeze()", r"returned the shape \(6, 6, 4\) for a map of \(1, 6, 6, 4\)"),
        ("__import__('sys').exit(0)", "SystemExit"),
    ],
)
def test_a_faulty_forward_pass_is_caught_with_its_place(one_liner, expression, message):
    with pytest.raises(InputError, match=message):
        small_cost(attention=[{"kind": one_liner(expression), "blocks": [2]}])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("shape.bins", r"in its constructor at .*\.py:7: AttributeError"),
        ("x = = 1", r"failed to import.*SyntaxError.*line 7"),
        ("self.layer = nn.LazyLinear(2)", "lazy layer"),
        ("self.twice = 2 * nn.Parameter(torch.ones(1))", "to be copied"),
    ],
)
def test_a_faulty_constructor_is_caught(user_module, line, message):
    kind = user_module(f"def __init__(self, shape):\n    super().__init__()\n    {line}")
    with pytest.raises(InputError, match=message):
        small_cost(norm=kind)


def test_a_wrong_name_or_argument_is_caught(user_module):
    kind = user_module("def __init__(self, shape, start=0): ...")
    for norm, message in [
        ("no_such_file:Mine", "Put its file beside the study"),
        (kind.replace("Mine", "Mien"), 'Did you mean "Mine"'),
        (kind.replace("Mine", "torch"), "not a subclass"),
        ({"kind": kind, "strat": 1}, "unexpected keyword argument 'strat'"),
    ]:
        with pytest.raises(InputError, match=message):
            small_cost(norm=norm)


def test_planning_loads_no_compiler():
    code = (
        "import sys; from ablation.models.cost import *; "
        "cost(ModelSettings(convolution='fdy', attention=['pa', 'se'], norm='ssn'), frames=626, mels=128, classes=10); "
        "sys.exit('numba' in sys.modules or 'torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
