"""The matrix product that all kernels call, on tiles that are already in a core's cache."""

from typing import Any

from llvmlite import binding  # type: ignore[import-untyped]
from numba import cfunc, types
from numba.core import cgutils

from ablation.models.fast.launch import TARGET, versioned
from ablation.models.fast.simd import (
    FLOATS,
    FUSED,
    INT64,
    LANES,
    constant,
    pointer,
    primitive,
    read,
    spread,
    whole_or_part,
    write,
)

# A tile's sums must stay in registers: 32 of 16 floats with AVX-512, and the equal of 8 elsewhere.
_WIDE = "+avx512f" in TARGET[2]
_NARROW_ROWS = 8 if _WIDE else 6
_DEPTH = 256


def _tile(height: int, vectors: int) -> Any:
    """A product of up to `height` rows and `vectors` vectors. Only a tile of one vector may have fewer columns."""

    def tile(  # type: ignore[no-untyped-def]
        builder, c, c_row, start, start_row, a, a_row, a_step, b, b_row, rows, columns, depth
    ) -> None:
        # Rows past the end repeat the last one, and write the same values to the same place.
        last = builder.sub(rows, INT64(1))
        lines = [builder.select(builder.icmp_signed("<", last, INT64(i)), last, INT64(i)) for i in range(height)]
        cells = [(i, j) for i in range(height) for j in range(vectors)]
        sums = {cell: cgutils.alloca_once(builder, FLOATS) for cell in cells}

        def at(base: Any, row: Any, stride: Any, offset: Any) -> Any:
            return builder.gep(pointer(builder, base), [builder.add(builder.mul(row, stride), offset)])

        def emit(mask: Any) -> None:
            for slot in sums.values():
                builder.store(constant(0), slot)
            with cgutils.for_range(builder, depth) as loop:
                right = [read(builder, at(b, loop.index, b_row, INT64(LANES * j)), mask) for j in range(vectors)]
                for i, line in enumerate(lines):
                    left = spread(builder, builder.load(at(a, line, a_row, builder.mul(loop.index, a_step))))
                    for j in range(vectors):
                        product = builder.fmul(left, right[j], flags=FUSED)
                        builder.store(builder.fadd(builder.load(sums[i, j]), product, flags=FUSED), sums[i, j])
            with builder.if_then(builder.icmp_signed("!=", start, INT64(0))):
                for i, j in cells:
                    earlier = read(builder, at(start, lines[i], start_row, INT64(LANES * j)), mask)
                    builder.store(builder.fadd(builder.load(sums[i, j]), earlier), sums[i, j])
            for i, j in cells:
                write(builder, at(c, lines[i], c_row, INT64(LANES * j)), builder.load(sums[i, j]), mask)

        if vectors == 1:
            whole_or_part(builder, columns, emit)
        else:
            emit(None)

    return primitive(types.void)(tile)


_tile_64, _tile_32, _tile_16 = _tile(6, 4), _tile(8, 2), _tile(_NARROW_ROWS, 1)


def _gemm(
    c: int, c_row: int, start: int, start_row: int, a: int, a_row: int, a_step: int, b: int, b_row: int,
    rows: int, columns: int, depth: int,
) -> None:  # fmt: skip
    """`c = start + a @ b`, where `start` is 0 for none, a bias with `start_row` 0, or `c` itself.

    Each `_row` is the distance between a matrix's rows, and `a_step` that between the columns of `a`.
    """
    for k in range(0, depth, _DEPTH):
        deep, j = min(_DEPTH, depth - k), 0
        while j < columns:
            wide = columns - j
            width, height = (64, 6) if _WIDE and wide >= 64 else (32, 8) if _WIDE and wide >= 32 else (16, _NARROW_ROWS)
            right = b + k * b_row + j
            for i in range(0, rows, height):
                to, left, high = c + i * c_row + j, a + i * a_row + k * a_step, rows - i
                first = start + i * start_row + j if start else 0
                if width == 64:
                    _tile_64(to, c_row, first, start_row, left, a_row, a_step, right, b_row, high, wide, deep)
                elif width == 32:
                    _tile_32(to, c_row, first, start_row, left, a_row, a_step, right, b_row, high, wide, deep)
                else:
                    _tile_16(to, c_row, first, start_row, left, a_row, a_step, right, b_row, high, wide, deep)
            j += width
        start, start_row = c, c_row


# Kernels call it by its symbol. As a numba function it would be compiled again into each of them.
_SIGNATURE = types.void(*[types.int64] * 12)
_COMPILED = cfunc(_SIGNATURE, cache=True, error_model="numpy")(versioned(_gemm))
binding.add_symbol("ablation_gemm", _COMPILED.address)
gemm = types.ExternalFunction("ablation_gemm", _SIGNATURE)
