"""The network's forward pass and SGD step, compiled by numba.

Rows go through the network in panels of 64, one row in each vector lane. Every size is a run-time
value, so one compilation serves all networks. All arrays but `columns` and `labels` are flat:

    columns      [input][row]              uint8 or float32, with a panel of padding at the end
    activations  [layer][slot][lane]       slot 0 is all ones and carries the bias; units follow
    deltas       [layer][slot][lane]       -rate x the loss's derivative at each unit's sum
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
# Partial sums that a gradient works on at once, for the same reason and to the same effect.
REGISTER = LANES if _has_avx512() else LANES // 2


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
type_callable(operator.neg)(lambda _: lambda a: _vector if a == _vector else None)
lower_builtin(operator.neg, VectorType)(_lanewise(ir.IRBuilder.fneg))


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
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element into the cache. An index past the end is harmless."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # read, keep close, data

    return types.void(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _store(builder, _address(context, builder, array, *args[:2]), args[2])

    return types.void(array, types.intp, _vector), lower


def _add_neighbours(builder: Any, vectors: list[Any], distance: int) -> list[Any]:
    """Turn four vectors into one, by twice adding the lanes that lie `distance` apart."""
    width = vectors[0].type.count
    if distance == 1:  # the sums stay in their group of four lanes: those shuffles are cheap
        left = [group + lane for group in range(0, width, 4) for lane in (0, 2, width, width + 2)]
    else:
        left = [lane for lane in range(2 * width) if lane % (2 * distance) < distance]
    right = [lane + distance for lane in left]
    for _ in range(2):
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        halves = [[_shuffle(builder, a, b, lanes) for lanes in (left, right)] for a, b in pairs]
        if width < LANES:  # AVX2's horizontal add, which LLVM would pick, is slower
            halves = [[_call(builder, "arithmetic.fence", a), b] for a, b in halves]
        vectors = [builder.fadd(a, b) for a, b in halves]
    return vectors


def _partial_dots(builder: Any, left: Any, right: Any, first_lane: int) -> list[Any]:
    """REGISTER of the LANES partial sums, for each of `add_dots`' products."""
    sums = [ir.VectorType(_FLOAT, REGISTER)(None)] * LANES
    for i in range(SLOTS):
        for lane in range(first_lane, PANEL, LANES):
            x = _load(builder, left, _FLOAT, REGISTER, i * PANEL + lane)
            for j in range(BLOCK):
                y = _load(builder, right, _FLOAT, REGISTER, j * PANEL + lane)
                sums[i * BLOCK + j] = _call(builder, "fma", x, y, sums[i * BLOCK + j])
        if REGISTER < LANES:  # with few registers, loading again beats spilling what was loaded
            builder.fence("seq_cst", "singlethread")
    return sums


@intrinsic
def add_dots(_: Any, out: Any, at: Any, a: Any, a_at: Any, b: Any, b_at: Any) -> Any:
    """Add to `out` the dot products of SLOTS slots of `a` with BLOCK slots of `b`.

    The vector's last lane adds zero to the element that follows them.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, left, right = (
            _address(context, builder, signature.args[i], *args[i : i + 2]) for i in (0, 2, 4)
        )
        parts = [
            _add_neighbours(builder, _partial_dots(builder, left, right, lane), distance=1)
            for lane in range(0, LANES, REGISTER)
        ]
        joined = [_shuffle(builder, p[0], p[-1], range(LANES)) for p in zip(*parts, strict=True)]
        [sums] = _add_neighbours(builder, joined, distance=4)
        before = _load(builder, target, _FLOAT, LANES)
        _store(builder, target, builder.fadd(before, sums))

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
# For |f| <= 1/2, 2 ** f is (even + f) / (even - f) within 5e-7, with even = _EVEN_0 + _EVEN_2 * f^2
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
def _empty_sums() -> tuple[Vector, ...]:
    zero = splat(-0.0)  # x + -0.0 is always x, so the compiler can drop that addition
    return (zero, zero, zero, zero, zero)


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
def _blocks(units: int) -> int:
    return (units + BLOCK - 1) // BLOCK


@_compiled
def _forward(layers: Layers, weights: Floats, activations: Floats) -> None:
    """Fill every layer's activations from those of the inputs."""
    for layer in range(1, len(layers)):
        inputs, units = layers[layer - 1, UNITS], layers[layer, UNITS]
        source = layers[layer - 1, FIRST_ACTIVATION]
        target = layers[layer, FIRST_ACTIVATION] + PANEL
        for block in range(_blocks(units)):
            first = layers[layer, FIRST_WEIGHT] + block * layers[layer, BLOCK_LENGTH]
            for lane in range(0, PANEL, WIDTH):
                sums = _add_products(_empty_sums(), splat(1), weights, first, 1)
                for slot in range(1, 1 + inputs):
                    x = load(activations, source + slot * PANEL + lane)
                    sums = _add_products(sums, x, weights, first + slot * BLOCK, 1)
                for i in range(BLOCK):  # a constant count keeps the sums in registers
                    unit = block * BLOCK + i
                    if unit < units:
                        store(activations, target + unit * PANEL + lane, _sigmoid(sums[i]))


@_compiled
def _backward(layers: Layers, weights: Floats, activations: Floats, deltas: Floats) -> None:
    """Fill the hidden layers' deltas from those of the output."""
    for layer in range(len(layers) - 1, 1, -1):
        inputs, units = layers[layer - 1, UNITS], layers[layer, UNITS]
        source = layers[layer, FIRST_ACTIVATION] + PANEL
        target = layers[layer - 1, FIRST_ACTIVATION] + PANEL
        for block in range(_blocks(inputs)):
            for lane in range(0, PANEL, WIDTH):
                sums = _empty_sums()
                first = layers[layer, FIRST_WEIGHT] + (1 + block * BLOCK) * BLOCK
                for start in range(0, units, BLOCK):
                    for i in range(min(BLOCK, units - start)):
                        delta = load(deltas, source + (start + i) * PANEL + lane)
                        sums = _add_products(sums, delta, weights, first + i, BLOCK)
                    first += layers[layer, BLOCK_LENGTH]
                for i in range(BLOCK):
                    at = target + (block * BLOCK + i) * PANEL + lane
                    a = load(activations, at)
                    store(deltas, at, sums[i] * fma(a, -a, a))  # the sigmoid's slope, a(1 - a)


@_compiled
def _update(layers: Layers, weights: Floats, activations: Floats, deltas: Floats) -> None:
    """Add to each weight its input times its unit's delta, summed over the panel."""
    for layer in range(1, len(layers)):
        inputs, units = layers[layer - 1, UNITS], layers[layer, UNITS]
        source = layers[layer - 1, FIRST_ACTIVATION]
        for block in range(_blocks(units)):
            first = layers[layer, FIRST_WEIGHT] + block * layers[layer, BLOCK_LENGTH]
            target = layers[layer, FIRST_ACTIVATION] + (1 + block * BLOCK) * PANEL
            for slot in range(0, 1 + inputs, SLOTS):
                at = first + slot * BLOCK
                add_dots(weights, at, activations, source + slot * PANEL, deltas, target)


@_inlined
def _load_panel(columns: Columns, row: int, activations: Floats) -> None:
    for column in range(len(columns)):
        first = column * columns.shape[1] + row
        prefetch(columns, first + 2 * PANEL)
        for lane in range(0, PANEL, WIDTH):
            store(activations, (1 + column) * PANEL + lane, load(columns, first + lane))


@_compiled
def train(
    columns: Columns,
    labels: Columns,
    start: int,
    stop: int,
    batch_size: int,
    learning_rate: float,
    layers: Layers,
    weights: Floats,
    next_weights: Floats,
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
                store(deltas, output + lane, step * error)
                store(errors, lane, load(errors, lane) + magnitude(error))
            _backward(layers, weights, activations, deltas)
            _update(layers, next_weights, activations, deltas)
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
