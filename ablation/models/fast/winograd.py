"""3x3 convolutions by Winograd's F(4x4, 3x3): 36 products for 16 outputs, where the definition takes 144.

With `d` a 6x6 tile of the input and `g` a kernel, the 4x4 outputs are `A' ((G g G') * (B' d B)) A`. Summed over
input channels, the products are 36 matrix products (Lavin and Gray 2016).
"""

import functools
from typing import Any

import numpy as np
import torch
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from ablation.models.fast.gemm import gemm
from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.linear import bias_gradient
from ablation.models.fast.simd import (
    FLOAT,
    FLOATS,
    FUSED,
    INT64,
    LANES,
    constant,
    pointer,
    primitive,
    read,
    whole_or_part,
    write,
)

# These lose far fewer digits than the usual 0, 1, -1, 2, -2.
_POINTS = (0, 0.625, -0.625, 1.5, -1.5)


def _evaluation(terms: int) -> NDArray[np.float64]:
    """Takes a polynomial's coefficients to its values at the points and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _transform(matrix: NDArray[np.float64]) -> Any:
    """`target = matrix @ source @ matrix.T + bias` for up to 16 channels.

    `_row` and `_column` are distances. The tile's corner is at (`top`, `left`) of a `high` x `wide` map, past whose
    edges a source is 0 and nothing is written; this holds for the side that is not 6x6, or else for the source.
    """
    outputs, inputs = matrix.shape

    def transform(  # type: ignore[no-untyped-def]
        builder,
        target,
        target_row,
        target_column,
        source,
        source_row,
        source_column,
        bias,
        top,
        high,
        left,
        wide,
        count,
    ) -> None:
        outside = builder.bitcast(cgutils.alloca_once_value(builder, constant(0)), FLOAT.as_pointer())

        def at(base: Any, row: Any, column: Any, i: int, j: int, clipped: bool) -> Any:
            offset = builder.add(builder.mul(row, INT64(i)), builder.mul(column, INT64(j)))
            place = builder.gep(pointer(builder, base), [offset])
            if not clipped:
                return place
            in_rows = builder.icmp_unsigned("<", builder.add(top, INT64(i)), high)
            in_columns = builder.icmp_unsigned("<", builder.add(left, INT64(j)), wide)
            return builder.select(builder.and_(in_rows, in_columns), place, outside)

        def combined(weights: NDArray[np.float64], values: list[Any]) -> Any:
            pairs = [
                (float(weight), value) for weight, value in zip(weights, values, strict=True) if abs(weight) > 1e-9
            ]
            terms = [builder.fmul(constant(weight), value, flags=FUSED) for weight, value in pairs]
            return functools.reduce(lambda total, term: builder.fadd(total, term, flags=FUSED), terms)

        def emit(mask: Any) -> None:
            halfway, offset = [], cgutils.alloca_once(builder, FLOATS)
            builder.store(constant(0), offset)
            with builder.if_then(builder.icmp_signed("!=", bias, INT64(0))):
                builder.store(read(builder, pointer(builder, bias), mask), offset)
            for i in range(inputs):
                places = [at(source, source_row, source_column, i, j, outputs == 6) for j in range(inputs)]
                row = [read(builder, place, mask) for place in places]
                halfway.append([combined(weights, row) for weights in matrix])
            for j in range(outputs):
                for i, weights in enumerate(matrix):
                    value = builder.fadd(combined(weights, [row[j] for row in halfway]), builder.load(offset))
                    write(builder, at(target, target_row, target_column, i, j, outputs < 6), value, mask)

        whole_or_part(builder, count, emit)

    return primitive(types.void)(transform)


_from_input = _transform(np.linalg.inv(_evaluation(6)).T.astype(np.float64))
_from_output, _to_output = _transform(_evaluation(4)), _transform(_evaluation(4).T)
_FROM_KERNEL_36x9 = torch.from_numpy(np.kron(_evaluation(3), _evaluation(3))).float()


@kernel
def _tiles(
    first: int, last: int, x: int, y: int, u: int, bias: int, scratch: int, batch: int,
    frames: int, bins: int, inputs: int, outputs: int, padding: int, learn: bool,
) -> None:  # fmt: skip
    """Convolves `x` into `y`, `batch` tiles at a time. With `learn`, `y` is a gradient, and that of `u` is summed."""
    out_frames = frames + 2 * padding - 2
    down, across = (out_frames + 3) // 4, (bins + 3) // 4
    # The extra line keeps the 36 planes from falling into the same cache sets.
    v_plane, m_plane = batch * inputs + LANES, batch * outputs + LANES
    v, m = scratch, scratch + 36 * v_plane
    for begin in range(first, last, batch):
        count = min(batch, last - begin)
        for stage in range(2):
            clip, t, f = begin // (down * across), begin // across % down * 4, begin % across * 4
            for n in range(count):
                x_tile = x + ((clip * frames + t - padding) * bins + f - 1) * inputs
                y_tile = y + ((clip * out_frames + t) * bins + f) * outputs
                if stage == 0:
                    for c in range(0, inputs, LANES):
                        _from_input(
                            v + n * inputs + c, 6 * v_plane, v_plane, x_tile + c, bins * inputs, inputs,
                            0, t - padding, frames, f - 1, bins, inputs - c,
                        )  # fmt: skip
                elif learn:
                    for c in range(0, outputs, LANES):
                        _from_output(
                            m + n * outputs + c, 6 * m_plane, m_plane, y_tile + c, bins * outputs, outputs,
                            0, t, out_frames, f, bins, outputs - c,
                        )  # fmt: skip
                else:
                    for c in range(0, outputs, LANES):
                        _to_output(
                            y_tile + c, bins * outputs, outputs, m + n * outputs + c, 6 * m_plane, m_plane,
                            bias + c if bias else 0, t, out_frames, f, bins, outputs - c,
                        )  # fmt: skip
                f += 4
                if f >= bins:
                    t, f = t + 4, 0
                if t >= out_frames:
                    clip, t = clip + 1, 0
            for p in range(36):
                v_p, m_p, u_p = v + p * v_plane, m + p * m_plane, u + p * inputs * outputs
                if stage == 0 and not learn:
                    gemm(m_p, outputs, 0, 0, v_p, inputs, 1, u_p, outputs, count, outputs, inputs)
                elif stage == 1 and learn:
                    gemm(u_p, outputs, u_p, outputs, v_p, 1, inputs, m_p, outputs, inputs, outputs, count)


def _crew(y_BTFO: Tensor) -> Crew:
    clips, frames, bins, _ = y_BTFO.shape
    return Crew(clips * -(-frames // 4) * -(-bins // 4))


def _run(crew: Crew, x_BTFI: Tensor, y_BTFO: Tensor, u: object, bias_O: Tensor | None, learn: bool) -> None:
    (_, frames, bins, inputs), (_, out_frames, _, outputs) = x_BTFI.shape, y_BTFO.shape
    # Narrow layers keep a batch in the core's own cache. Wide ones cannot, and take more tiles per pass over `u`.
    batch = 24 if inputs * outputs <= 2048 else 96
    scratch = crew.scratch(36 * (batch * (inputs + outputs) + 2 * LANES))
    padding = (out_frames - frames) // 2 + 1
    crew.run(_tiles, x_BTFI, y_BTFO, u, bias_O, scratch, batch, frames, bins, inputs, outputs, padding, learn)


def _convolved(x_BTFI: Tensor, weight_33IO: Tensor, bias_O: Tensor | None, padding: int) -> Tensor:
    clips, frames, bins, _ = x_BTFI.shape
    y_BTFO = x_BTFI.new_empty(clips, frames + 2 * padding - 2, bins, weight_33IO.shape[3])
    _run(_crew(y_BTFO), x_BTFI, y_BTFO, _FROM_KERNEL_36x9 @ weight_33IO.reshape(9, -1), bias_O, learn=False)
    return y_BTFO


class Winograd(torch.autograd.Function):
    """A 3x3 convolution of a channels-last map, padded by `padding` in time and by 1 in frequency."""

    @staticmethod
    def forward(ctx: Any, x_BTFI: Tensor, weight_OI33: Tensor, bias_O: Tensor, padding: int, cancelled: bool) -> Tensor:
        x_BTFI = x_BTFI.contiguous()
        ctx.save_for_backward(x_BTFI, weight_OI33)
        ctx.padding, ctx.cancelled = padding, cancelled
        return _convolved(x_BTFI, weight_OI33.permute(2, 3, 1, 0), bias_O, padding)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy_BTFO: Tensor) -> tuple[Tensor | None, ...]:
        x_BTFI, weight_OI33 = ctx.saved_tensors
        dy_BTFO, (outputs, inputs) = dy_BTFO.contiguous(), weight_OI33.shape[:2]
        dx_BTFI = _convolved(dy_BTFO, weight_OI33.permute(2, 3, 0, 1).flip(0, 1), None, 2 - ctx.padding)
        crew = _crew(dy_BTFO)
        du = crew.zeros(36, inputs * outputs)
        _run(crew, x_BTFI, dy_BTFO, du, None, learn=True)
        dw_33IO = (_FROM_KERNEL_36x9.T @ du.rows).sum(0).view(3, 3, inputs, outputs)
        return dx_BTFI, dw_33IO.permute(3, 2, 0, 1), bias_gradient(dy_BTFO, ctx.cancelled), None, None
