"""The fast paths against the plain equations, which run in float64 with the same masks."""

import copy
import os
import subprocess
import sys
import threading

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ablation.errors import InputError
from ablation.models import cuda
from ablation.models.accelerate import accelerate
from ablation.models.crnn import build_model
from ablation.models.fast.linear import product
from ablation.models.fast.threads import HAS_OPENMP, together
from ablation.models.settings import ModelSettings

CPU = torch.device("cpu")
KINDS = ["se", "tse", "fwse", "tfwse", "c2d", "pa", "eca"]
POSITIONS = ["convolution", "norm", "activation"]
# Widths that fill no vector, that need every size of tile, and that take more than one panel.
ODD = {"channels": [8, 36, 116], "pooling": [(2, 2), (3, 3), (1, 2)], "rnn_width": 21}


@pytest.fixture(autouse=True)
def poisoned_memory():
    """In this mode `torch.empty` fills with NaN, so a kernel that reads what nothing wrote fails."""
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(before)


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def plain(frames=29, mels=24, **changes):
    model, generator = (
        build_model(ModelSettings(**ODD | changes), frames=frames, mels=mels, classes=3),
        torch.Generator(),
    )
    for parameter in model.parameters():  # a norm's 1 and 0 would hide mistakes
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator) * (parameter.dim() == 1)
    return model


def fast(model):
    model = copy.deepcopy(model)
    accelerate(model, CPU)
    return model


def outcome(model, x):
    """Scores, every gradient and every running statistic after one pass."""
    torch.manual_seed(1)
    model.zero_grad()
    x = x.to(model.frame_head.weight.dtype, copy=True).requires_grad_()
    frame, clip = model(x)
    target = torch.rand(frame.shape, generator=torch.Generator())
    ((frame - target).square().sum() + (clip - target[:, 0]).square().sum()).backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    return {"frame": frame.detach(), "clip": clip.detach(), "input": x.grad, **gradients, **buffers}


def assert_same(model, quick=None, clips=3):
    quick, exact = quick or fast(model), copy.deepcopy(model).double()
    x = torch.rand(clips, model.blocks[0].input.frames, model.blocks[0].input.frequencies, generator=torch.Generator())
    for training in (True, False):
        found, expected = outcome(quick.train(training), x), outcome(exact.train(training), x)
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            error, size = (found[name] - value).double().norm(), value.double().norm()
            # A bias that a norm cancels has a gradient of 0, for which plain float32 gives rounding noise.
            assert error <= (2e-4 * size + 1e-6 if size > 1e-12 else 1e-4), (name, training)
        with torch.no_grad():
            torch.manual_seed(1)
            torch.testing.assert_close(copy.deepcopy(quick)(x)[0], found["frame"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_attention(kind, position):
    assert_same(plain(attention=[{"kind": kind, "position": position, "blocks": [1, 2, 3]}]))


@pytest.mark.parametrize("activation", ["context_gating", "glu", "relu"])
@pytest.mark.parametrize("norm", ["batch", "instance", "ssn", {"kind": "group", "groups": 4}])
def test_norms_and_activations(norm, activation):
    assert_same(plain(norm=norm, activation=activation))


@pytest.mark.parametrize("padding", [0, 1, 2, 3])
@pytest.mark.parametrize("convolution", ["plain", {"kind": "fdy", "blocks": [1, 2, 3], "temperature": 0.5}])
def test_convolutions(convolution, padding):
    assert_same(plain(convolution=convolution, padding=padding, channels=[8, 70, 20]))


@pytest.mark.parametrize("changes", [{"attention": ["se", "tfwse"]}, {"convolution": "fdy"}])
def test_the_papers_widths(changes):
    assert_same(build_model(ModelSettings(**changes), frames=14, mels=128, classes=10), clips=2)


@settings(max_examples=60)
@given(data=st.data(), blocks=st.integers(1, 3), clips=st.integers(1, 4))
def test_any_network(data, blocks, clips):
    def each(values):
        return st.lists(values, min_size=blocks, max_size=blocks)

    everywhere = st.just(list(range(1, blocks + 1)))
    kinds = st.sampled_from([*({"kind": k} for k in KINDS), {"kind": "pa", "patch": 3, "compression": "mean"}])
    place = st.fixed_dictionaries({"position": st.sampled_from(POSITIONS), "blocks": everywhere})
    choices = {
        "frames": st.integers(12, 40),
        "mels": st.integers(1, 20),
        "channels": each(st.integers(1, 40)),
        "pooling": each(st.tuples(st.integers(1, 2), st.integers(1, 4))),
        "padding": each(st.integers(1, 3)),
        "convolution": st.just("plain")
        | st.fixed_dictionaries({"kind": st.just("fdy"), "kernels": st.integers(1, 5), "blocks": everywhere}),
        "norm": st.sampled_from(["batch", "instance", "ssn", {"kind": "group", "groups": 1}]),
        "activation": st.sampled_from(["context_gating", "glu"]),
        "attention": st.lists(st.builds(dict.__or__, kinds, place), max_size=3),
        "dropout": st.sampled_from([0, 0.2, 0.5]),
        "rnn_width": st.integers(1, 40),
        "rnn_layers": st.integers(1, 3),
    }
    changes = data.draw(st.fixed_dictionaries(choices))
    assume(changes["convolution"] == "plain" or clips > 2)  # its batch norm sees one value per clip and bin
    try:
        model = plain(**changes)
    except InputError:
        assume(False)
    assert_same(model, clips=clips)


def test_a_users_modules_may_view_and_overwrite_their_maps(user_module):
    gate = user_module("""
        def __init__(self, shape, start=0.0):
            super().__init__()
            self.logit = nn.Parameter(start + torch.randn(shape.channels * shape.frames, shape.frequencies))
        def forward(self, x):
            return (x.mul_(2).view(len(x), -1, x.shape[3]) * self.logit.sigmoid()).view(x.shape)
    """)
    convolution = user_module("""
        def __init__(self, shape, out_channels, padding):
            super().__init__()
            self.layer = nn.Conv2d(shape.channels, out_channels, 3, padding=padding, bias=False)
        def forward(self, x):
            return self.layer(x.contiguous(memory_format=torch.channels_last))
    """)
    attention = [{"kind": gate, "start": 2.0}, "se"]
    assert_same(plain(attention=attention, norm={"kind": gate, "blocks": [2]}, convolution=convolution))


@pytest.mark.parametrize(("count", "openmp"), [(2, True), (5, False)])
def test_threads_give_the_same_values_and_repeat_bit_for_bit(threads, monkeypatch, count, openmp):
    threads(count)
    monkeypatch.setattr("ablation.models.fast.threads.HAS_OPENMP", HAS_OPENMP and openmp)
    model = plain(attention=["pa", "se"], convolution={"kind": "fdy", "blocks": [2]})
    assert_same(model)
    x = torch.rand(3, 29, 24, generator=torch.Generator())
    torch.testing.assert_close(outcome(fast(model), x), outcome(fast(model), x), rtol=0, atol=0)


def test_calls_run_side_by_side_and_another_threads_failure_is_raised(threads):
    threads(2)
    both, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def meet():
        both.wait()
        if threading.get_ident() != caller:
            raise LookupError

    with pytest.raises(LookupError):
        together(meet, [(), ()])


def test_training_follows_the_same_course():
    def losses(model):
        optimiser, generator = torch.optim.Adam(model.parameters(), 3e-3), torch.Generator()
        for step in range(25):
            x = torch.rand(4, 16, 24, generator=generator)
            loud_BTK = torch.rand(4, 2, 3, generator=generator) < 0.5
            x[:, :12] += loud_BTK.repeat_interleave(6, 1).repeat_interleave(8, 2)
            torch.manual_seed(step)
            loss = torch.nn.functional.binary_cross_entropy(model(x)[0], loud_BTK.float())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            yield loss.item()

    model = plain(frames=16, channels=[8, 16, 16], attention=["se"], dropout=0.1)
    found, expected = list(losses(fast(model))), list(losses(model))
    assert found == pytest.approx(expected, rel=1e-3)
    assert found[-1] < 0.75 * found[0]


def test_a_clips_scores_do_not_depend_on_its_batch():
    model, x = fast(plain(attention=["se"])).eval(), torch.rand(7, 29, 24, generator=torch.Generator())
    with torch.inference_mode():
        torch.testing.assert_close(model(x)[0][4:5], model(x[4:5])[0], rtol=0, atol=1e-6)


def test_the_kernels_are_what_runs_and_the_state_is_unchanged():
    model = plain()
    quick = copy.deepcopy(fast(model))
    torch.testing.assert_close(quick.state_dict(), model.state_dict(), rtol=0, atol=0)
    for layer in (quick.rnn, *(part for block in quick.blocks for part in block.children())):
        layer.forward = None
    assert quick(torch.rand(2, 29, 24))[0].isfinite().all()


def test_nan_reaches_the_scores():
    x = torch.rand(2, 29, 24)
    x[1, 7, 3] = torch.nan
    for activation in ("context_gating", "glu", "relu"):
        assert fast(plain(activation=activation)).eval()(x)[1].isnan().all(1).tolist() == [False, True]


def test_a_large_mean_costs_the_variance_no_digits():
    model = plain()
    model.blocks[0].convolution.bias.data += 300
    x = torch.rand(3, 29, 24, generator=torch.Generator())
    found, expected = outcome(fast(model), x), outcome(model.double(), x)
    name = "blocks.0.norm.running_var"
    torch.testing.assert_close(found[name].double(), expected[name], rtol=1e-4, atol=0)


def test_other_inputs_take_the_equations_or_are_refused():
    model, x = plain().eval(), torch.rand(2, 50, 24)
    torch.testing.assert_close(fast(model)(x), model(x))
    with pytest.raises(ValueError, match="24 frequencies"):
        fast(model)(torch.rand(2, 29, 25))
    with pytest.raises(ValueError, match="too short"):
        fast(plain(padding=0))(torch.rand(2, 6, 24))
    torch.testing.assert_close(fast(model).double()(x.double()), model.double()(x.double()), rtol=0, atol=0)


@given(st.integers(1, 200), st.integers(1, 600), st.integers(1, 150), st.booleans())
def test_matrix_products(rows, depth, columns, transposed):
    generator = torch.Generator()
    a, b, bias = (torch.randn(shape, generator=generator) for shape in ((rows, depth), (depth, columns), (columns,)))
    found = product(a.T.contiguous().T if transposed else a, b, bias)
    torch.testing.assert_close(found.double(), a.double() @ b.double() + bias, rtol=0, atol=1e-4)


@pytest.mark.slow
def test_a_cpu_without_wide_vectors(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "any_network or matrix or users"]
    assert subprocess.run(command, env=environment, check=False).returncode == 0


def with_gpu_blocks(model, path):
    model = copy.deepcopy(model)
    for block in model.blocks:
        block.path = path
    return model


def test_the_gpus_block_has_the_same_values():
    model = plain(convolution="fdy", padding=[2, 0, 1], norm="ssn", attention=["se", "pa"])
    assert_same(model, with_gpu_blocks(model, cuda.channels_last))


def test_the_gpus_block_is_one_graph_that_reads_no_value():
    """Tensors on the meta device have no values, so any wait for the device would raise."""
    model = plain(convolution="fdy", norm="ssn", attention=KINDS).to("meta")
    compiled = torch.compile(cuda.channels_last, backend="eager", fullgraph=True, dynamic=False)
    y_BCTF = compiled(model.blocks[1], torch.empty(3, 8, 14, 12, device="meta"), None)
    y_BCTF.sum().backward()
    assert y_BCTF.shape == (3, 36, 4, 4)


def test_blocks_run_uncompiled_without_a_compiler(monkeypatch, caplog):
    def broken(*_, **__):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(torch, "compile", broken)
    assert cuda.block_path.__wrapped__(CPU) is cuda.channels_last
    assert "no C compiler" in caplog.text


@pytest.mark.slow
def test_compiled_blocks_have_the_same_values():
    model = plain(channels=[4], pooling=[(2, 2)], attention=[{"kind": "se", "blocks": [1]}], dropout=0)
    path, x = cuda.block_path(CPU), torch.rand(3, 29, 24, generator=torch.Generator())
    if path is cuda.channels_last:
        pytest.skip("torch.compile does not work on this machine")
    torch.testing.assert_close(outcome(with_gpu_blocks(model, path), x), outcome(model, x), rtol=1e-3, atol=1e-4)
