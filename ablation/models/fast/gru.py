"""The bidirectional GRU, with each layer's loop over time in one kernel.

    r = sigmoid(i_r + h_r),  z = sigmoid(i_z + h_z),  n = tanh(i_n + r * h_n),  h' = n + z * (h - n)

`i_` are the input's projections and `h_` those of the state. A kernel's range counts the clips of the forward
direction and then those of the backward one. States have a frame of zeros at both ends.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ablation.models.fast.elementwise import sigmoid
from ablation.models.fast.gemm import gemm
from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.linear import Linear, product
from ablation.models.fast.simd import LANES, load, splat, store


@kernel
def _forward(
    first: int, last: int, states: int, gates: int, inputs: int, weight: int, bias: int, scratch: int,
    clips: int, frames: int, width: int,
) -> None:  # fmt: skip
    one, two, wide = splat(1), splat(2), 3 * width
    for direction in range(2):
        begin, end = max(0, first - direction * clips), min(clips, last - direction * clips)
        for step in range(frames):
            t, back = (frames - 1 - step, 2 * width) if direction else (step, -2 * width)
            state, clip_stride = states + ((t + 1) * 2 + direction) * width, (frames + 2) * 2 * width
            gemm(
                scratch, wide, bias + direction * wide, 0, state + begin * clip_stride + back, clip_stride, 1,
                weight + direction * width * wide, wide, end - begin, wide, width,
            )  # fmt: skip
            for clip in range(begin, end):
                cell = (clip * frames + t) * 2 + direction
                for c in range(0, width, LANES):
                    k, i, h = width - c, inputs + cell * wide + c, scratch + (clip - begin) * wide + c
                    r = sigmoid(load(i, k) + load(h, k))
                    z = sigmoid(load(i + width, k) + load(h + width, k))
                    h_n, now = load(h + 2 * width, k), state + clip * clip_stride + c
                    n = two * sigmoid(two * (load(i + 2 * width, k) + r * h_n)) - one
                    store(now, n + z * (load(now + back, k) - n), k)
                    if gates:
                        saved = gates + cell * 4 * width + c
                        store(saved, r, k)
                        store(saved + width, z, k)
                        store(saved + 2 * width, n, k)
                        store(saved + 3 * width, h_n, k)


@kernel
def _backward(
    first: int, last: int, d_inputs: int, d_hidden: int, carries: int, dout: int, states: int, gates: int, weight: int,
    clips: int, frames: int, width: int,
) -> None:  # fmt: skip
    """`d_hidden` and `carries`, the gradient that a state gets from the next step, have the direction first."""
    one, wide = splat(1), 3 * width
    for direction in range(2):
        begin, end = max(0, first - direction * clips), min(clips, last - direction * clips)
        for step in range(frames):
            t, before = (step, step + 2) if direction else (frames - 1 - step, frames - 1 - step)
            for clip in range(begin, end):
                cell, sequence = (clip * frames + t) * 2 + direction, direction * clips + clip
                for c in range(0, width, LANES):
                    k, saved, carry = width - c, gates + cell * 4 * width + c, carries + sequence * width + c
                    r, z, n = load(saved, k), load(saved + width, k), load(saved + 2 * width, k)
                    h = load(states + ((clip * (frames + 2) + before) * 2 + direction) * width + c, k)
                    d = load(dout + cell * width + c, k) + load(carry, k)
                    d_n = d * (one - z) * (one - n * n)
                    d_z = d * (h - n) * z * (one - z)
                    d_r = d_n * load(saved + 3 * width, k) * r * (one - r)
                    of_input, of_state = d_inputs + cell * wide + c, d_hidden + (sequence * frames + t) * wide + c
                    store(carry, d * z, k)
                    store(of_input, d_r, k)
                    store(of_input + width, d_z, k)
                    store(of_input + 2 * width, d_n, k)
                    store(of_state, d_r, k)
                    store(of_state + width, d_z, k)
                    store(of_state + 2 * width, d_n * r, k)
            sequence = direction * clips + begin
            carry = carries + sequence * width
            gemm(
                carry, width, carry, width, d_hidden + (sequence * frames + t) * wide, frames * wide, 1,
                weight + direction * wide * width, width, end - begin, width, wide,
            )  # fmt: skip


class _Recurrence(torch.autograd.Function):
    """D is the direction, H the width, and G the three gates of that width."""

    @staticmethod
    def forward(ctx: Any, inputs_BTDG: Tensor, weight_DGH: Tensor, bias_DG: Tensor, learning: bool) -> Tensor:
        (clips, frames, _, _), width = inputs_BTDG.shape, weight_DGH.shape[2]
        states_BTDH = inputs_BTDG.new_zeros(clips, frames + 2, 2, width)
        gates = inputs_BTDG.new_empty(clips, frames, 2, 4, width) if learning else None
        crew = Crew(2 * clips)
        crew.run(
            _forward, states_BTDH, gates, inputs_BTDG, weight_DGH.mT.contiguous(), bias_DG,
            crew.scratch(clips * 3 * width), clips, frames, width,
        )  # fmt: skip
        ctx.save_for_backward(states_BTDH, gates, weight_DGH)
        return states_BTDH[:, 1:-1].clone(memory_format=torch.contiguous_format)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout_BTDH: Tensor) -> tuple[Tensor | None, ...]:
        states_BTDH, gates, weight_DGH = ctx.saved_tensors
        clips, frames, _, width = dout_BTDH.shape
        d_inputs_BTDG = dout_BTDH.new_empty(clips, frames, 2, 3 * width)
        d_hidden_DNG = dout_BTDH.new_empty(2, clips * frames, 3 * width)
        Crew(2 * clips).run(
            _backward, d_inputs_BTDG, d_hidden_DNG, dout_BTDH.new_zeros(2, clips, width), dout_BTDH.contiguous(),
            states_BTDH, gates, weight_DGH, clips, frames, width,
        )  # fmt: skip
        earlier = (states_BTDH[:, :-2, 0], states_BTDH[:, 2:, 1])
        dweight = [product(d_NG.T, h_BTH.flatten(0, 1)) for d_NG, h_BTH in zip(d_hidden_DNG, earlier, strict=True)]
        return d_inputs_BTDG, torch.stack(dweight), d_hidden_DNG.sum(1), None


def bidirectional_gru(gru: nn.GRU, x_BTC: Tensor) -> Tensor:
    """The last layer's outputs."""
    clips, frames, _ = x_BTC.shape
    for layer in range(gru.num_layers):
        weight_ih, bias_ih, weight_hh, bias_hh = (
            torch.stack([getattr(gru, f"{name}_l{layer}{direction}") for direction in ("", "_reverse")])
            for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
        )
        inputs = Linear.apply(x_BTC.flatten(0, 1), weight_ih.flatten(0, 1), bias_ih.flatten(), False)
        x_BTDH = _Recurrence.apply(inputs.view(clips, frames, 2, -1), weight_hh, bias_hh, torch.is_grad_enabled())
        x_BTC = x_BTDH.flatten(2)
    return x_BTC
