"""The functions that kernels apply to each lane of a vector."""

import math
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial

from ablation.models.fast.simd import FLOATS, FUSED, INT32, INTS, LANES, VECTOR, constant, primitive, spread
from ablation.models.randomness import MULTIPLIERS

# 2**x on [-0.5, 0.5], to float32's precision.
_POWER_OF_TWO: Any = Chebyshev.interpolate(lambda x: 2**x, 6, (-0.5, 0.5)).convert(kind=Polynomial).coef.tolist()
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits
_LARGEST_POWER = 60  # smaller sigmoids would only breed subnormal numbers, which are slow


@primitive(VECTOR, VECTOR)
def sigmoid(builder: Any, x: Any) -> Any:
    """`1 / (1 + exp(-x))`. NaN stays NaN, so a run that diverges shows it."""
    power = builder.fmul(x, constant(-math.log2(math.e)))
    for comparison, limit in ((">", _LARGEST_POWER), ("<", -_LARGEST_POWER)):
        power = builder.select(builder.fcmp_ordered(comparison, power, constant(limit)), constant(limit), power)
    rounded = builder.fadd(power, constant(_ROUNDER))
    fraction = builder.fsub(power, builder.fsub(rounded, constant(_ROUNDER)))
    series = constant(_POWER_OF_TWO[-1])
    for term in reversed(_POWER_OF_TWO[:-1]):
        series = builder.fadd(builder.fmul(series, fraction, flags=FUSED), constant(term), flags=FUSED)
    exponent = builder.shl(builder.add(builder.bitcast(rounded, INTS), constant(127, INTS)), constant(23, INTS))
    exponential = builder.fmul(series, builder.bitcast(exponent, FLOATS), flags=FUSED)
    return builder.fdiv(constant(1), builder.fadd(exponential, constant(1), flags=FUSED))


@primitive(VECTOR, VECTOR)
def step(builder: Any, x: Any) -> Any:
    """1 where `x > 0`, and 0 elsewhere."""
    return builder.select(builder.fcmp_ordered(">", x, constant(0)), constant(1), constant(0))


@primitive(VECTOR)
def kept(builder: Any, index: Any, salt: Any, threshold: Any) -> Any:
    """The mask of `randomness.dropout`, as 0 and 1, for 16 values from `index` (which includes the mask's start)."""
    index, salt, threshold = (spread(builder, builder.trunc(value, INT32)) for value in (index, salt, threshold))
    bits = builder.add(index, INTS(list(range(LANES))))
    bits = builder.mul(builder.xor(bits, builder.lshr(bits, constant(16, INTS))), constant(MULTIPLIERS[0], INTS))
    bits = builder.add(bits, salt)
    bits = builder.mul(builder.xor(bits, builder.lshr(bits, constant(15, INTS))), constant(MULTIPLIERS[1], INTS))
    return builder.select(builder.icmp_signed(">=", bits, threshold), constant(1), constant(0))
