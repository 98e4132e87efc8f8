"""The network's forward pass and SGD step, compiled by numba.

Rows go through the network in panels of 64, one row in each vector lane. Every size is a run-time
value, so one compilation serves all networks. All arrays but `columns` and `labels` are flat:

    columns      [input][row]              uint8 or float32, with a panel of padding at the end
    activations  [layer][slot][lane]       slot 0 is all ones and carries the bias; units follow
    deltas       [layer][slot][lane]       the loss's derivative before each unit's sigmoid
    weights      [layer][block][slot][5]   what a slot sends to each of a block's five units
    layers       [layer][4]                units, first activation, first weight, block length

Padding units and padding weights are zero and stay zero, so no loop needs a remainder.

Results are the same on every CPU: each operation is an IEEE one, and the order of every sum is
fixed here. Keep fastmath, reciprocal estimates, libm and BLAS out. Keep the vector type in this
file too, because numba's disk cache does not notice edits to another.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Layers = NDArray[np.int64]
Columns = NDArray[np.uint8] | Floats
Function = TypeVar("Function", bound=Callable[..., Any])

PANEL = 64  # rows that go through the network together
BLOCK = 5  # units whose sums stay in registers together
SLOTS = 3  # slots whose gradients are summed together: SLOTS * BLOCK fit in LANES
LANES = 16  # partial sums in a gradient; changing it changes the results
UNITS, FIRST_ACTIVATION, FIRST_WEIGHT, BLOCK_LENGTH = range(4)


def _has_avx512() -> bool:
    features = numba.config.CPU_FEATURES
    if features is None:
        return bool(binding.get_host_cpu_features().get("avx512f", False))
    return "+avx512f" in features


# Rows in a Vector: as many as let a block's sums stay in registers. Lanes never mix in a Vector,
# so this changes only the speed.
WIDTH = PANEL if _has_avx512() else LANES


# The vector type: WIDTH float32 lanes, which LLVM spreads over the target's registers.


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Vector{WIDTH}")


Vector = Any  # exists only inside compiled code
_vector = VectorType()
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _load(builder: Any, address: Any, element: Any, lanes: int, offset: int = 0) -> Any:
    address = builder.gep(address, [_INT(offset)])
    vector_type = ir.VectorType(element, lanes)
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def _shuffle(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _call(builder: Any, name: str, *operands: Any) -> Any:
    vector_type = operands[0].type
    signature = ir.FunctionType(vector_type, [vector_type] * len(operands))
    name = f"llvm.{name}.v{vector_type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _vector:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _INT(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Lower `emit(builder, *vectors)`, repeating any scalar operand in every lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand) for operand in operands))

    return lower


def _define_operator(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _vector if a == b == _vector else None)
    lower_builtin(function, VectorType, VectorType)(_lanewise(emit))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return _vector(scalar), _lanewise(lambda builder, vector: vector)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _vector(a, b, c), _lanewise(lambda builder, *abc: _call(builder, "fma", *abc))


@intrinsic
def magnitude(_: Any, x: Any) -> Any:
    return _vector(x), _lanewise(lambda builder, x: _call(builder, "fabs", x))


@intrinsic
def clip(_: Any, x: Any, low: Any, high: Any) -> Any:
    def emit(builder: Any, x: Any, low: Any, high: Any) -> Any:
        x = builder.select(builder.fcmp_ordered(">", x, low), x, low)
        return builder.select(builder.fcmp_ordered("<", x, high), x, high)

    return _vector(x, low, high), _lanewise(emit)


@intrinsic
def keep_first(_: Any, x: Any, count: Any) -> Any:
    """x in the first `count` lanes and zero in the others."""

    def emit(builder: Any, x: Any, count: Any) -> Any:
        lanes = _VECTOR([float(lane) for lane in range(WIDTH)])
        return builder.select(builder.fcmp_ordered("<", lanes, count), x, _VECTOR(None))

    return _vector(x, count), _lanewise(emit)


@intrinsic
def low_bits_as_exponent(_: Any, x: Any) -> Any:
    """2 ** (k - 127), where k is the number in the low bits of x."""

    def emit(builder: Any, x: Any) -> Any:
        integers = ir.VectorType(_INT, WIDTH)
        shifted = builder.shl(builder.bitcast(x, integers), integers([23] * WIDTH))
        return builder.bitcast(shifted, _VECTOR)

    return _vector(x), _lanewise(emit)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """WIDTH elements from a flat index into a float32 or uint8 array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args)
        value = _load(builder, address, context.get_data_type(array.dtype), WIDTH)
        return value if array.dtype == types.float32 else builder.uitofp(value, _VECTOR)

    return _vector(array, types.intp), lower


@intrinsic
def broadcast(_: Any, array: Any, index: Any) -> Any:
    """One element in every lane, without the cost of numba's test for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, array, *args))
        return _as_vector(context, builder, value, array.dtype)

    return _vector(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _store(builder, _address(context, builder, array, *args[:2]), args[2])

    return types.void(array, types.intp, _vector), lower


def _sum_each(builder: Any, vectors: list[Any]) -> Any:
    """Turn LANES vectors into one that holds their sums, by adding neighbours four times."""
    # Neighbouring lanes first and neighbouring groups of four last: those are the cheap shuffles.
    within_groups = [group + lane for group in (0, 4, 8, 12) for lane in (0, 2, 16, 18)]
    across_groups = [group + lane for group in (0, 8, 16, 24) for lane in (0, 1, 2, 3)]
    for left, distance in [(within_groups, 1)] * 2 + [(across_groups, 4)] * 2:
        right = [lane + distance for lane in left]
        vectors = [
            builder.fadd(_shuffle(builder, a, b, left), _shuffle(builder, a, b, right))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@intrinsic
def store_dots(_: Any, out: Any, at: Any, a: Any, a_at: Any, b: Any, b_at: Any) -> Any:
    """Store the dot products of SLOTS panels of `a` with BLOCK panels of `b`, then one zero."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, left, right = (
            _address(context, builder, signature.args[i], *args[i : i + 2]) for i in (0, 2, 4)
        )
        sums = [ir.VectorType(_FLOAT, LANES)(None)] * LANES
        for lane in range(0, PANEL, LANES):
            xs = [_load(builder, left, _FLOAT, LANES, i * PANEL + lane) for i in range(SLOTS)]
            for j in range(BLOCK):
                y = _load(builder, right, _FLOAT, LANES, j * PANEL + lane)
                for i, x in enumerate(xs):
                    sums[i * BLOCK + j] = _call(builder, "fma", x, y, sums[i * BLOCK + j])
        _store(builder, target, _sum_each(builder, sums))

    return types.void(out, types.intp, a, types.intp, b, types.intp), lower


# The network.

# Nothing here allocates, so reference counting (_nrt) would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _inlined(function: Function) -> Function:
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


# Beyond this, float32 rounds a sigmoid to 1. Holding the other tail at 4e-8 as well keeps
# products of saturated units clear of denormal numbers, which some CPUs handle very slowly.
_SATURATION = 17.0
_LOG2_E = 1.4426950408889634
# Adding this rounds a float32 to an integer, and leaves that integer + 127 in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
# 2 ** f = (even + f) / (even - f) within 5e-7 for |f| <= 1/2, where even = _EVEN_0 + _EVEN_2 * f * f.
_EVEN_0, _EVEN_2 = 2.88540812, 0.11523606


@_inlined
def _sigmoid(z: Vector) -> Vector:
    """1 / (1 + 2 ** (whole + fraction)), with one division for both the power and the sigmoid."""
    z = clip(z, -_SATURATION, _SATURATION)
    rounded = fma(z, -_LOG2_E, _ROUNDER)
    fraction = fma(z, -_LOG2_E, splat(_ROUNDER) - rounded)
    even = fma(fraction * fraction, _EVEN_2, _EVEN_0)
    below = even - fraction
    return below / fma(low_bits_as_exponent(rounded), even + fraction, below)


@_inlined
def _add_products(
    sums: tuple[Vector, ...], x: Vector, weights: Floats, at: int, stride: int
) -> tuple[Vector, ...]:
    """Add x times each of BLOCK weights to a block's sums."""
    return (
        fma(x, broadcast(weights, at), sums[0]),
        fma(x, broadcast(weights, at + stride), sums[1]),
        fma(x, broadcast(weights, at + 2 * stride), sums[2]),
        fma(x, broadcast(weights, at + 3 * stride), sums[3]),
        fma(x, broadcast(weights, at + 4 * stride), sums[4]),
    )


@_inlined
def _store_block(array: Floats, at: int, sums: tuple[Vector, ...]) -> None:
    store(array, at, sums[0])
    store(array, at + PANEL, sums[1])
    store(array, at + 2 * PANEL, sums[2])
    store(array, at + 3 * PANEL, sums[3])
    store(array, at + 4 * PANEL, sums[4])


@_inlined
def _blocks(units: int) -> int:
    return (units + BLOCK - 1) // BLOCK


@_compiled
def _forward(layers: Layers, weights: Floats, activations: Floats) -> None:
    """Fill every layer's activations from those of the inputs."""
    zero = splat(0)
    for layer in range(1, len(layers)):
        source = layers[layer - 1, FIRST_ACTIVATION]
        target = layers[layer, FIRST_ACTIVATION] + PANEL
        for block in range(_blocks(layers[layer, UNITS])):
            first = layers[layer, FIRST_WEIGHT] + block * layers[layer, BLOCK_LENGTH]
            for lane in range(0, PANEL, WIDTH):
                sums: tuple[Vector, ...] = (zero, zero, zero, zero, zero)
                for slot in range(1 + layers[layer - 1, UNITS]):
                    x = load(activations, source + slot * PANEL + lane)
                    sums = _add_products(sums, x, weights, first + slot * BLOCK, 1)
                _store_block(activations, target + block * BLOCK * PANEL + lane, sums)
        for at in range(target, target + layers[layer, UNITS] * PANEL, WIDTH):
            store(activations, at, _sigmoid(load(activations, at)))


@_compiled
def _backward(layers: Layers, weights: Floats, activations: Floats, deltas: Floats) -> None:
    """Fill the hidden layers' deltas from those of the output."""
    zero = splat(0)
    for layer in range(len(layers) - 1, 1, -1):
        source = layers[layer, FIRST_ACTIVATION] + PANEL
        target = layers[layer - 1, FIRST_ACTIVATION] + PANEL
        units = layers[layer, UNITS]
        for block in range(_blocks(layers[layer - 1, UNITS])):
            for lane in range(0, PANEL, WIDTH):
                sums: tuple[Vector, ...] = (zero, zero, zero, zero, zero)
                first = layers[layer, FIRST_WEIGHT] + (1 + block * BLOCK) * BLOCK
                for start in range(0, units, BLOCK):
                    for unit in range(min(BLOCK, units - start)):
                        delta = load(deltas, source + (start + unit) * PANEL + lane)
                        sums = _add_products(sums, delta, weights, first + unit, BLOCK)
                    first += layers[layer, BLOCK_LENGTH]
                _store_block(deltas, target + block * BLOCK * PANEL + lane, sums)
        for at in range(target, target + layers[layer - 1, UNITS] * PANEL, WIDTH):
            a = load(activations, at)
            store(deltas, at, load(deltas, at) * (a * (splat(1) - a)))


@_compiled
def _gradient(layers: Layers, activations: Floats, deltas: Floats, gradient: Floats) -> None:
    """Sum each weight's gradient over the panel."""
    # Each store ends in a zero that the next one overwrites, so addresses must only go up.
    for layer in range(1, len(layers)):
        source = layers[layer - 1, FIRST_ACTIVATION]
        slots = 1 + layers[layer - 1, UNITS]
        for block in range(_blocks(layers[layer, UNITS])):
            first = layers[layer, FIRST_WEIGHT] + block * layers[layer, BLOCK_LENGTH]
            target = layers[layer, FIRST_ACTIVATION] + (1 + block * BLOCK) * PANEL
            for slot in range(0, slots, SLOTS):
                at = first + slot * BLOCK
                store_dots(gradient, at, activations, source + slot * PANEL, deltas, target)


@_inlined
def _load_panel(columns: Columns, row: int, activations: Floats) -> None:
    for column in range(len(columns)):
        for lane in range(0, PANEL, WIDTH):
            x = load(columns, column * columns.shape[1] + row + lane)
            store(activations, (1 + column) * PANEL + lane, x)


@_compiled
def train(
    columns: Columns,
    labels: NDArray[np.uint8],
    start: int,
    stop: int,
    batch_size: int,
    learning_rate: float,
    layers: Layers,
    weights: Floats,
    next_weights: Floats,
    gradient: Floats,
    activations: Floats,
    deltas: Floats,
    errors: Floats,
) -> None:
    """Take one SGD step for each batch of rows start..stop, adding absolute errors to `errors`.

    `next_weights` starts equal to `weights` and collects the updates of a batch's panels. Where a
    batch is a single panel, it must be the same array.
    """
    output = layers[len(layers) - 1, FIRST_ACTIVATION] + PANEL
    for batch in range(start, stop, batch_size):
        end = min(batch + batch_size, stop)
        step = splat(-learning_rate / (end - batch))
        for row in range(batch, end, PANEL):
            _load_panel(columns, row, activations)
            _forward(layers, weights, activations)
            for lane in range(0, PANEL, WIDTH):
                error = load(activations, output + lane) - load(labels, row + lane)
                error = keep_first(error, end - row - lane)
                store(deltas, output + lane, error)
                store(errors, lane, load(errors, lane) + magnitude(error))
            _backward(layers, weights, activations, deltas)
            _gradient(layers, activations, deltas, gradient)
            for at in range(0, len(weights), WIDTH):
                store(next_weights, at, fma(step, load(gradient, at), load(next_weights, at)))
        if batch_size > PANEL:
            for at in range(0, len(weights), WIDTH):
                store(weights, at, load(next_weights, at))


@_compiled
def predict(
    columns: Columns, layers: Layers, weights: Floats, activations: Floats, outputs: Floats
) -> None:
    """Fill `outputs`, a whole number of panels, with the output unit's activations."""
    output = layers[len(layers) - 1, FIRST_ACTIVATION] + PANEL
    for row in range(0, len(outputs), PANEL):
        _load_panel(columns, row, activations)
        _forward(layers, weights, activations)
        for lane in range(0, PANEL, WIDTH):
            store(outputs, row + lane, load(activations, output + lane))
