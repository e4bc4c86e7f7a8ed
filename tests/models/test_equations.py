"""Each module against its published equation, written out in loops."""

import math
from itertools import product

import numpy as np
import pytest
import torch

from ablation.models.crnn import build_model
from ablation.models.settings import ModelSettings

B, C, T, F = 2, 8, 5, 6
X = np.random.default_rng(0).normal(0.3, 1, (B, C, T, F))
CELLS = list(product(range(B), range(C), range(T), range(F)))


def second_block(**settings):
    """A block whose input and map are both shaped like X, with every parameter random."""
    settings = ModelSettings(channels=[C, C, C], pooling=[(1, 1)] * 3, rnn_width=2, dropout=0, **settings)
    block, generator = build_model(settings, frames=T, mels=F, classes=2).blocks[1].double(), torch.Generator()
    for parameter in block.parameters():
        parameter.data.normal_(0, 0.6, generator=generator)
    return block.requires_grad_(False)


def attention(**spec):
    return second_block(attention=[spec]).after_activation[0]


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def padded(array, *index):
    return array[index] if all(0 <= i < size for i, size in zip(index, array.shape, strict=True)) else 0.0


def assert_each_cell(layer, equation):
    expected = np.reshape([equation(*cell) for cell in CELLS], X.shape)
    np.testing.assert_allclose(layer(torch.from_numpy(X)), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("kind", "squeeze", "own"),
    [
        ("se", lambda b, t: [X[b, c].mean() for c in range(C)], "c"),
        ("tse", lambda b, t: [X[b, c, t].mean() for c in range(C)], "c"),
        ("fwse", lambda b, t: [X[b, :, :, f].mean() for f in range(F)], "f"),
        ("tfwse", lambda b, t: [X[b, :, t, f].mean() for f in range(F)], "f"),
    ],
)
def test_squeeze_and_excitation(kind, squeeze, own):
    layer = attention(kind=kind)
    w1, w2 = layer.reduce.weight.numpy(), layer.expand.weight.numpy()

    def equation(b, c, t, f):
        hidden = [max(0, sum(w * z for w, z in zip(row, squeeze(b, t), strict=True))) for row in w1]
        return X[b, c, t, f] * sigmoid(sum(w * h for w, h in zip(w2[c if own == "c" else f], hidden, strict=True)))

    assert_each_cell(layer, equation)


def test_reduction_sets_the_hidden_width():
    assert [attention(kind="se", reduction=r).reduce.out_features for r in (1, 2, 8)] == [8, 4, 4]


def test_c2d():
    layer = attention(kind="c2d")
    w1, w2, taps = layer.expand.weight.numpy(), layer.reduce.weight.numpy(), list(product(range(3), repeat=2))
    plane, hidden, weight = X.mean(2), np.zeros((B, 8, C, F)), np.zeros((B, C, F))
    for b, h, c, f in np.ndindex(hidden.shape):
        hidden[b, h, c, f] = max(0, sum(w1[h, 0, i, j] * padded(plane, b, c + i - 1, f + j - 1) for i, j in taps))
    for b, c, f in np.ndindex(weight.shape):
        terms = (w2[0, h, i, j] * padded(hidden, b, h, c + i - 1, f + j - 1) for h in range(8) for i, j in taps)
        weight[b, c, f] = sigmoid(sum(terms))
    assert_each_cell(layer, lambda b, c, t, f: X[b, c, t, f] * weight[b, c, f])


@pytest.mark.parametrize("size", [1, 2, 4, 9])
@pytest.mark.parametrize("compression", ["learned", "mean"])
def test_patch_attention_with_smaller_patches_at_the_edges(size, compression):
    layer = attention(kind="pa", patch=size, compression=compression)

    def equation(b, c, t, f):
        patch = X[b, :, t - t % size :, f - f % size :][:, :size, :size]
        if compression == "mean":
            return X[b, c, t, f] * sigmoid(patch.mean())
        kernel = layer.compress.weight[0].numpy()
        value = sum(patch[index] * kernel[index] for index in np.ndindex(patch.shape))
        return X[b, c, t, f] * sigmoid(value + layer.compress.bias.item())

    assert_each_cell(layer, equation)


def test_eca():
    layer = attention(kind="eca")
    kernel, means = layer.convolution.weight.flatten().numpy(), X.mean((2, 3))
    assert_each_cell(
        layer,
        lambda b, c, t, f: X[b, c, t, f] * sigmoid(sum(kernel[k] * padded(means, b, c + k - 1) for k in range(3))),
    )


def test_eca_kernel_sizes_follow_the_channels():
    model = build_model(ModelSettings(attention=["eca"], rnn_width=1), frames=8, mels=128, classes=1)
    assert [block.after_activation[0].convolution.kernel_size[0] for block in model.blocks[:4]] == [3, 3, 5, 5]


def test_gates():
    def linear(layer, b, c, t, f):
        return layer.linear.bias[c].item() + sum(layer.linear.weight[c, i].item() * X[b, i, t, f] for i in range(C))

    gating, glu = second_block().activation, second_block(activation="glu").activation
    assert_each_cell(gating, lambda *cell: X[cell] * sigmoid(linear(gating, *cell)))
    assert_each_cell(glu, lambda *cell: linear(glu, *cell) * sigmoid(X[cell]))
    assert_each_cell(second_block(activation="relu").activation, lambda *cell: max(X[cell], 0))


@pytest.mark.parametrize(
    ("norm", "peers", "term"),
    [
        ("batch", lambda b, c, f: X[:, c], lambda c, f: c),
        ("instance", lambda b, c, f: X[b, c], lambda c, f: c),
        ({"kind": "group", "groups": 2}, lambda b, c, f: X[b, c // 4 * 4 :][:4], lambda c, f: c),
        ({"kind": "ssn", "groups": 3}, lambda b, c, f: X[:, c, :, f // 2 * 2 :][..., :2], lambda c, f: f // 2 * C + c),
        ({"kind": "ssn", "groups": 16}, lambda b, c, f: X[:, c, :, f], lambda c, f: f * C + c),
    ],
)
def test_norms(norm, peers, term):
    layer = second_block(norm=norm).norm

    def equation(b, c, t, f):
        standard = (X[b, c, t, f] - peers(b, c, f).mean()) / math.sqrt(peers(b, c, f).var() + 1e-3)
        return standard * layer.weight[term(c, f)].item() + layer.bias[term(c, f)].item()

    assert_each_cell(layer, equation)


def test_ssn_with_one_group_is_batch_norm():
    ssn, batch, x = second_block(norm={"kind": "ssn", "groups": 1}).norm, second_block().norm, torch.from_numpy(X)
    torch.testing.assert_close(ssn(x), batch(x))
    torch.testing.assert_close(ssn.eval()(2 * x), batch.eval()(2 * x))
    np.testing.assert_allclose(batch.running_mean, 0.99 * X.mean((0, 2, 3)))


def test_ssn_has_the_true_gradient_with_one_bin_per_group():
    layer = second_block(norm={"kind": "ssn", "groups": F}).norm
    x = torch.from_numpy(X).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: layer(x).movedim(1, 3).contiguous().sin(), x, fast_mode=True)


def test_frequency_dynamic_convolution():
    layer = second_block(convolution={"kind": "fdy", "kernels": 3, "temperature": 2}).convolution
    reduce, gamma, beta, score, bias = (parameter.numpy() for parameter in layer.mixer.parameters())
    basis, means, hidden, share = layer.basis_KOI33.numpy(), X.mean(2), np.zeros((B, 4, F)), np.zeros((B, 3, F))
    for b, h, f in np.ndindex(hidden.shape):
        hidden[b, h, f] = sum(reduce[h, c, j] * padded(means, b, c, f + j - 1) for c in range(C) for j in range(3))
    for h in range(4):
        standard = (hidden[:, h] - hidden[:, h].mean()) / math.sqrt(hidden[:, h].var() + 1e-5)
        hidden[:, h] = np.maximum(0, gamma[h] * standard + beta[h])
    for b, k, f in np.ndindex(share.shape):
        share[b, k, f] = math.exp((bias[k] + sum(score[k, h, 0] * hidden[b, h, f] for h in range(4))) / 2)
    share /= share.sum(1, keepdims=True)

    def equation(b, o, t, f):
        taps = product(range(3), range(C), range(3), range(3))
        return sum(share[b, k, f] * basis[k, o, c, i, j] * padded(X, b, c, t + i - 1, f + j - 1) for k, c, i, j in taps)

    assert_each_cell(layer, equation)
    assert_each_cell(layer.with_mixed_kernels, equation)


@pytest.mark.parametrize(("position", "before"), [("convolution", 1), ("norm", 2), ("activation", 3)])
def test_attention_follows_the_layer_that_its_position_names(position, before):
    block, x = second_block(attention=[{"kind": "tse", "position": position}]), torch.from_numpy(X)
    layers = [block.convolution, block.norm, block.activation]
    layers.insert(before, getattr(block, f"after_{position}")[0])
    torch.testing.assert_close(block(x), torch.nn.Sequential(*layers)(x))
