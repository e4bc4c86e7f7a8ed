"""A user's module between channels-last layers: it gets the contiguous map that it was written for."""

from typing import Any

import torch
from numba import types
from numba.core import cgutils
from torch import Tensor

from ablation.models.fast.launch import Crew, kernel
from ablation.models.fast.simd import FLOAT, FLOATS, INT64, INTS, LANES, pointer, primitive, read, whole_or_part, write
from ablation.models.user import UserModule

_ROWS = 16 * LANES


@primitive(types.void)
def _turn(builder: Any, target: Any, target_row: Any, source: Any, source_row: Any, rows: Any, columns: Any) -> None:
    """Transposes up to 16 x 16 values."""
    lines = [cgutils.alloca_once(builder, FLOATS) for _ in range(LANES)]
    spare = builder.bitcast(cgutils.alloca_once(builder, FLOATS), FLOAT.as_pointer())

    def at(base: Any, stride: Any, i: int, count: Any) -> Any:
        place = builder.gep(pointer(builder, base), [builder.mul(stride, INT64(i))])
        return builder.select(builder.icmp_signed("<", INT64(i), count), place, spare)

    def gather(mask: Any) -> None:
        for i, line in enumerate(lines):
            builder.store(read(builder, at(source, source_row, i, rows), mask), line)

    whole_or_part(builder, columns, gather)
    values = [builder.load(line) for line in lines]
    halves = [INTS([start + i // 2 + i % 2 * LANES for i in range(LANES)]) for start in (0, LANES // 2)]
    for _ in range(4):  # four perfect shuffles swap the four bits of the row with those of the column
        values = [builder.shuffle_vector(values[i], values[i + 8], half) for i in range(8) for half in halves]

    def scatter(mask: Any) -> None:
        for i, value in enumerate(values):
            write(builder, at(target, target_row, i, columns), value, mask)

    whole_or_part(builder, rows, scatter)


@kernel
def _transpose(first: int, last: int, target: int, source: int, rows: int, columns: int) -> None:
    for clip in range(first, last):
        at = clip * rows * columns
        for top in range(0, rows, _ROWS):
            for left in range(0, columns, _ROWS):
                for j in range(left, min(left + _ROWS, columns), LANES):
                    for i in range(top, min(top + _ROWS, rows), LANES):
                        to, of = target + at + j * rows + i, source + at + i * columns + j
                        _turn(to, rows, of, columns, rows - i, columns - j)


class _Moved(torch.autograd.Function):
    """A contiguous copy with axis 1 moved to the end, or with the last axis moved there."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, source: int, destination: int) -> Tensor:
        ctx.back = (destination, source)
        moved = x.movedim(source, destination)
        if not x.is_contiguous():
            return moved.clone(memory_format=torch.contiguous_format)
        out, rest = x.new_empty(moved.shape), x[0].numel() // x.shape[source]
        Crew(len(x)).run(_transpose, out, x, *((x.shape[1], rest) if source == 1 else (rest, x.shape[3])))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _Moved.apply(gradient, *ctx.back), None, None


def channels_first(module: UserModule, x_BTFC: Tensor) -> Tensor:
    y_BTFC: Tensor = _Moved.apply(module.checked(_Moved.apply(x_BTFC, 3, 1)), 1, 3)
    return y_BTFC
