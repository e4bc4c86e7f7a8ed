"""A vector of 16 floats for numba, which LLVM maps onto whatever registers the CPU has.

Kernels address memory by integers that count floats, so `address + 1` is the next value. Nothing checks bounds:
the Python function beside each kernel allocates what it touches.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)
FUSED = ("contract",)  # a product and a sum may round once; nothing is reordered

Vector = Any
"""Inside a kernel: 16 floats with `+`, `-` and `*`."""


class _VectorType(types.Type):  # type: ignore[misc]
    pass


VECTOR = _VectorType("ablation.Vector")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


register_model(_VectorType)(_VectorModel)


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: VECTOR if left == right == VECTOR else None)
    lower_builtin(operation, VECTOR, VECTOR)(
        lambda _, builder, __, operands: getattr(builder, instruction)(*operands, flags=FUSED)
    )


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), f"f{_name}")
    _define(getattr(operator, f"i{_name}"), f"f{_name}")


def primitive(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)`, which writes LLVM instructions, callable in a kernel.

    Arguments past those whose types are given are integers.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        count = len(inspect.signature(emit).parameters) - 1
        argument_types = (*arguments, *[types.int64] * (count - len(arguments)))

        def typed(*_: Any) -> Any:
            def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
                value = emit(builder, *values)
                return context.get_dummy_value() if result == types.void else value

            return result(*argument_types), lower

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        typed.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typed)

    return decorate


def pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(builder.shl(address, INT64(2)), FLOAT.as_pointer())


def constant(value: float, kind: Any = FLOATS) -> Any:
    return kind([kind.element(value)] * LANES)


def spread(builder: Any, scalar: Any) -> Any:
    one = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, INT32(0))
    return builder.shuffle_vector(one, one, constant(0, INTS))


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def whole_or_part(builder: Any, count: Any, emit: Callable[[Any], None]) -> None:
    """Emits code twice: `emit(None)` for whole vectors, and `emit(mask)` for the first `count` lanes."""
    with builder.if_else(builder.icmp_signed(">=", count, INT64(LANES)), likely=True) as (whole, part):
        with whole:
            emit(None)
        with part:
            emit(builder.icmp_signed("<", INTS(list(range(LANES))), spread(builder, builder.trunc(count, INT32))))


def read(builder: Any, source: Any, mask: Any = None) -> Any:
    source = builder.bitcast(source, FLOATS.as_pointer())
    if mask is None:
        return builder.load(source, align=4)
    return call(builder, "llvm.masked.load.v16f32.p0", FLOATS, source, INT32(4), mask, constant(0))


def write(builder: Any, target: Any, value: Any, mask: Any = None) -> None:
    target = builder.bitcast(target, FLOATS.as_pointer())
    if mask is None:
        builder.store(value, target, align=4)
    else:
        call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), value, target, INT32(4), mask)


@primitive(VECTOR)
def load(builder: Any, address: Any, count: Any) -> Any:
    """Up to 16 of the `count` values at the address. The other lanes are 0."""
    source, slot = pointer(builder, address), cgutils.alloca_once(builder, FLOATS)
    whole_or_part(builder, count, lambda mask: builder.store(read(builder, source, mask), slot))
    return builder.load(slot)


@primitive(types.void, types.int64, VECTOR)
def store(builder: Any, address: Any, value: Any, count: Any) -> None:
    """Writes the first `count` lanes, or all 16."""
    whole_or_part(builder, count, lambda mask: write(builder, pointer(builder, address), value, mask))


@primitive(VECTOR, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """The value in every lane."""
    return spread(builder, value)


@primitive(VECTOR)
def load_one(builder: Any, address: Any) -> Any:
    """The value at the address, in every lane."""
    return spread(builder, builder.load(pointer(builder, address)))


@primitive(types.void, types.int64, VECTOR)
def add_total(builder: Any, address: Any, value: Any) -> None:
    """Adds the sum of all lanes to the value at the address."""
    for half in (8, 4, 2, 1):
        value = builder.fadd(value, builder.shuffle_vector(value, value, INTS([i ^ half for i in range(LANES)])))
    target = pointer(builder, address)
    builder.store(builder.fadd(builder.load(target), builder.extract_element(value, INT32(0))), target)


@primitive(types.void)
def prefetch(builder: Any, address: Any) -> None:
    """Starts to bring the address into the second-level cache. Any address is safe."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer(builder, address), INT32(0), INT32(2), INT32(1))
