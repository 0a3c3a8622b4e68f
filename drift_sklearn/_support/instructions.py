"""Instructions of the processor that numba does not find by itself.

Each is written in plain Python, which says what it does, and then as the code that kernels get.
numba unrolls a loop over a short vector into single numbers, which is several times slower.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

_FLOAT, _INT, _BYTES = ir.FloatType(), ir.IntType(32), ir.IntType(8).as_pointer()


def prefetch(array: np.ndarray, place: int) -> None:
    """Begin to load an element that will be needed soon. It may lie outside the array."""


def lowest_bit(bits: int) -> int:
    """Return the place of the lowest bit that is on."""
    return (int(bits) & -int(bits)).bit_length() - 1


def add_scaled(total: np.ndarray, factor: np.float32, vector: np.ndarray, size: int) -> None:
    """Vectors are contiguous float32, and `size` is a constant."""
    total[:size] += factor * vector[:size]


def dot(one: np.ndarray, other: np.ndarray, size: int) -> np.float32:
    return np.float32(one[:size] @ other[:size])


def _compiles(function: Callable[..., object], typer: Callable[..., object]) -> Any:
    type_callable(function)(lambda _: typer)
    return lower_builtin(function, types.VarArg(types.Any))


def _if_vectors(result: types.Type, size: types.Type, *arrays: types.Array) -> types.Type | None:
    """Refuse to compile for other arrays, whose bytes would be misread."""
    are_vectors = all(one.dtype == types.float32 and one.layout == "C" for one in arrays)
    return result if are_vectors and isinstance(size, types.IntegerLiteral) else None


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [one.type for one in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _vector(context: Any, builder: ir.IRBuilder, call: Any, values: Any, place: int) -> ir.Value:
    """Point at the vector that an argument begins with."""
    data = context.make_array(call.args[place])(context, builder, values[place]).data
    return builder.bitcast(data, ir.VectorType(_FLOAT, call.args[-1].literal_value).as_pointer())


@_compiles(prefetch, lambda array, place: types.none)
def _prefetch(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
    data = context.make_array(call.args[0])(context, builder, values[0]).data
    address = builder.bitcast(builder.gep(data, [values[1]]), _BYTES)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))
    return context.get_dummy_value()


@_compiles(lowest_bit, lambda bits: types.int64)
def _lowest_bit(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
    return builder.cttz(values[0], cgutils.true_bit)


@_compiles(add_scaled, lambda total, _, vector, size: _if_vectors(types.none, size, total, vector))
def _add_scaled(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
    target, source = (_vector(context, builder, call, values, place) for place in (0, 2))
    total, vector = builder.load(target, align=4), builder.load(source, align=4)
    factor = context.cast(builder, values[1], call.args[1], types.float32)
    first = builder.insert_element(vector, factor, _INT(0))
    factors = builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.type.count)(None))
    builder.store(builder.fadd(total, builder.fmul(factors, vector)), target, align=4)
    return context.get_dummy_value()


@_compiles(dot, lambda one, other, size: _if_vectors(types.float32, size, one, other))
def _dot(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> ir.Value:
    one, other = (builder.load(_vector(context, builder, call, values, k), align=4) for k in (0, 1))
    name = f"llvm.vector.reduce.fadd.v{one.type.count}f32"
    total = _call(builder, name, _FLOAT, _FLOAT(0), builder.fmul(one, other))
    total.fastmath.add("reassoc")  # else it adds them one by one
    return total
