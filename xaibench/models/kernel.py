"""The network's forward pass and SGD step, compiled by numba. plain.py has the same in NumPy.

Rows go through the network in panels of 64, one row in each vector lane. Every size is a run-time
value, so one compilation serves all networks. All arrays but `columns` and `labels` are flat:

    columns      [input][row]              uint8 or float32, with a panel of padding at the end
    activations  [layer][slot][lane]       slot 0 is all ones and carries the bias; units follow
    deltas       [layer][slot][lane]       -rate x the loss's derivative at each unit's sum
    weights      [layer][block][slot][5]   what a slot sends to each of a block's five units
    layers       [layer][4]                units, first activation, first weight, block length

Padding units and padding weights are zero and stay zero, and so do the deltas of unused lanes.

The file has three parts, best read from last to first:

1. Pointer and Vector, whose methods write LLVM instructions.
2. The work on one block of units. These functions run once, at compile time, to write the code:
   their Python loops are unrolled, and their lists are registers.
3. The loops over batches, layers and blocks, in ordinary numba.

Results are the same on every CPU: each operation is an IEEE one, and the order of every sum is
fixed here. Keep fastmath, reciprocal estimates, libm and BLAS out. Keep all three parts in this
file too, because numba's disk cache does not notice edits to another.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from xaibench.compiling import compiled

Floats = NDArray[np.float32]
Layers = NDArray[np.int64]
Columns = NDArray[np.uint8] | Floats
Value = Any  # an LLVM value, known only at run time

PANEL = 64  # rows that go through the network together
BLOCK = 5  # units whose sums stay in registers together
SLOTS = 3  # slots whose gradients are summed together: SLOTS * BLOCK fit in LANES
LANES = 16  # partial sums in a gradient; changing it changes the results
UNITS, FIRST_ACTIVATION, FIRST_WEIGHT, BLOCK_LENGTH = range(4)

# A batch of up to 50 rows needs only a short panel: a body of whole registers, and a tail.
BODY = 48
TAIL = (48, 49)
# TAIL, or () for a whole panel. numba counts a tuple's length as its type, and compiles for each.
Tail = tuple[int, ...]


def _has_avx512() -> bool:
    features = numba.config.CPU_FEATURES
    if features is None:
        return bool(binding.get_host_cpu_features().get("avx512f", False))
    return "+avx512f" in features


_AVX512 = _has_avx512()
WIDTH = 16 if _AVX512 else 8  # lanes in a register; this changes only the speed


# 1. Writing instructions.

_INT = ir.IntType(32)


def _index(number: Value | int) -> Value:
    return cgutils.intp_t(number) if isinstance(number, int) else number


def _at_most(builder: Any, number: Value, limit: int) -> Value:
    return builder.select(builder.icmp_signed("<", number, _index(limit)), number, _index(limit))


def _floats(lanes: int) -> Any:
    return ir.VectorType(ir.FloatType(), lanes)


def _constant(number: float, lanes: int = WIDTH) -> Value:
    return _floats(lanes)([float(np.float32(number))] * lanes)


def _shuffle(builder: Any, a: Value, b: Value, lanes: Iterable[int]) -> Value:
    """Pick lanes from a and b, which are numbered as if b followed a."""
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(lanes))(lanes))


def _splat(builder: Any, scalar: Value, lanes: int = WIDTH) -> Value:
    first = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT(0))
    return _shuffle(builder, first, first, [0] * lanes)


def _call(builder: Any, name: str, *operands: Value) -> Value:
    vector_type = operands[0].type
    signature = ir.FunctionType(vector_type, [vector_type] * len(operands))
    name = f"llvm.{name}.v{vector_type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _fence(builder: Any) -> None:
    """Keep loads and stores on their side. LLVM would mix both sides and run out of registers."""
    builder.fence("seq_cst", "singlethread")


@dataclass(frozen=True)
class Pointer:
    """A place in a float32 or uint8 array. Nothing checks bounds."""

    builder: Any
    address: Value
    element: Any

    def plus(self, count: Value | int, stride: Value | int = 1) -> Pointer:
        offset = self.builder.mul(_index(count), _index(stride))
        return Pointer(self.builder, self.builder.gep(self.address, [offset]), self.element)

    def load(self, lanes: int = WIDTH) -> Value:
        value = self.builder.load(self._as(ir.VectorType(self.element, lanes)), align=1)
        return value if value.type == _floats(lanes) else self.builder.uitofp(value, _floats(lanes))

    def repeat(self, count: int = 1, lanes: int = WIDTH) -> Value:
        """A register that repeats the next `count` floats. Read as one integer, it is one load."""
        group = self.builder.load(self._as(ir.IntType(32 * count)), align=1)
        return self.builder.bitcast(_splat(self.builder, group, lanes // count), _floats(lanes))

    def store(self, value: Value) -> None:
        self.builder.store(value, self._as(value.type), align=1)

    def _as(self, pointee: Any) -> Value:
        return self.builder.bitcast(self.address, pointee.as_pointer())


@dataclass(frozen=True)
class Vector:
    """Some registers, with arithmetic lane by lane. A float operand fills every lane."""

    builder: Any
    registers: Sequence[Value]

    def map(self, emit: Callable[..., Value], *others: Vector | float) -> Vector:
        lists = [(v if isinstance(v, Vector) else self._filled(v)).registers for v in others]
        return Vector(self.builder, [emit(*r) for r in zip(self.registers, *lists, strict=True)])

    def __add__(self, other: Vector) -> Vector:
        return self.map(self.builder.fadd, other)

    def __sub__(self, other: Vector) -> Vector:
        return self.map(self.builder.fsub, other)

    def __rsub__(self, other: float) -> Vector:
        return self.map(lambda a, b: self.builder.fsub(b, a), other)

    def __mul__(self, other: Vector) -> Vector:
        return self.map(self.builder.fmul, other)

    def __truediv__(self, other: Vector) -> Vector:
        return self.map(self.builder.fdiv, other)

    def __neg__(self) -> Vector:
        return self.map(self.builder.fneg)

    def fma(self, factor: Vector | float, addend: Vector | float) -> Vector:
        """self * factor + addend, rounded once."""
        return self.map(lambda *abc: _call(self.builder, "fma", *abc), factor, addend)

    def limit(self, relation: str, bound: float) -> Vector:
        """The lanes that have this relation to the bound, and the bound in the others."""
        select, compare = self.builder.select, self.builder.fcmp_ordered
        return self.map(lambda x, b: select(compare(relation, x, b), x, b), bound)

    def low_bits_as_exponent(self) -> Vector:
        """2 ** (k - 127), where k is the number in a lane's low bits."""

        def shift(x: Value) -> Value:
            builder, integers = self.builder, ir.VectorType(_INT, x.type.count)
            return builder.bitcast(builder.shl(builder.bitcast(x, integers), integers(23)), x.type)

        return self.map(shift)

    def _filled(self, number: float) -> Vector:
        return self.map(lambda x: _constant(number, x.type.count))


class Sums:
    """A Vector that lasts from one turn of a run-time loop to the next."""

    def __init__(self, start: Vector) -> None:
        self._builder = start.builder
        self._cells = [cgutils.alloca_once_value(start.builder, r) for r in start.registers]

    def get(self) -> Vector:
        return Vector(self._builder, [self._builder.load(cell) for cell in self._cells])

    def set(self, vector: Vector) -> None:
        for cell, register in zip(self._cells, vector.registers, strict=True):
            self._builder.store(register, cell)


@contextmanager
def _loop(builder: Any, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """A run-time loop over range(0, stop, step)."""
    with cgutils.for_range_slice(builder, _index(0), _index(stop), _index(step)) as (index, _):
        yield index


def _each_size(builder: Any, units: Value) -> Iterator[int]:
    """Write the loop's body once for each size of block; min(units, BLOCK) picks one to run."""
    *cases, after = (builder.append_basic_block() for _ in range(BLOCK + 1))
    switch = builder.switch(units, cases[-1])
    for size, case in enumerate(cases, 1):
        switch.add_case(size, case)
        builder.position_at_end(case)
        yield size
        builder.branch(after)
    builder.position_at_end(after)


@intrinsic
def _at(_: Any, array: Any, index: Any) -> Any:
    """The address of a flat index into an array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Value:
        return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])

    return types.CPointer(array.dtype)(array, types.intp), lower


def _emitted(emit: Callable[..., None]) -> Any:
    """Let compiled code call `emit(builder, ...)`, which writes the instructions for that call.

    An address arrives as a Pointer, a Tail as its length, and anything else as a Value.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def convert(value: Value, kind: Any) -> Any:
            if isinstance(kind, types.CPointer):
                return Pointer(builder, value, context.get_data_type(kind.dtype))
            return len(kind) if isinstance(kind, types.BaseTuple) else value

        values = cgutils.unpack_tuple(builder, args[0])
        emit(builder, *map(convert, values, signature.args[0], strict=True))

    def typer(_: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), lower

    typer.__name__ = emit.__name__
    return intrinsic(typer)


# 2. One block of units.

# Beyond this, float32 rounds a sigmoid to 1. Holding the other tail at 4e-8 as well keeps
# products of saturated units clear of denormal numbers, which some CPUs handle very slowly.
_SATURATION = 17.0
_LOG2_E = 1.4426950408889634
# Adding this rounds a float32 to an integer, and leaves that integer + 127 in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
# For |f| <= 1/2, 2 ** f is (even + f) / (even - f) within 5e-7, with even = _EVEN_0 + _EVEN_2 * f^2
_EVEN_0, _EVEN_2 = 2.88540812, 0.11523606


def _sigmoid(z: Vector) -> Vector:
    """1 / (1 + 2 ** (whole + fraction)), with one division for both the power and the sigmoid."""
    z = z.limit(">", -_SATURATION).limit("<", _SATURATION)
    rounded = z.fma(-_LOG2_E, _ROUNDER)
    fraction = z.fma(-_LOG2_E, _ROUNDER - rounded)
    even = (fraction * fraction).fma(_EVEN_2, _EVEN_0)
    below = even - fraction
    return below / rounded.low_bits_as_exponent().fma(even + fraction, below)


@dataclass(frozen=True)
class Tile:
    """Where a block's sums lie in registers. With AVX-512, for units a to e and a short panel:

        body   a0 a1 ... a15 | a16 ... a31 | a32 ... a47        three registers for each unit
               ...
               e0 e1 ... e15 | e16 ... e31 | e32 ... e47
        tail   a48 a49 b48 b49 c48 c49 d48 d49 e48 e49 ...      one register for the block

    That is 16 registers, where a whole panel takes 20. AVX2 has fewer and shorter ones, so its
    tiles take 16 rows each. The shuffles that fill a shared register would cost it more than they
    save, so there the tail is a tile of its own, with half a register for each unit.
    """

    builder: Any
    units: int
    body_registers: int  # for each unit
    first_row: Value | int = 0
    tail_rows: int = 0
    lanes: int = WIDTH

    def zeros(self) -> Vector:
        count = self.units * self.body_registers + bool(self.tail_rows)
        return Vector(self.builder, [_constant(-0.0, self.lanes)] * count)  # x + -0.0 is always x

    def weights(self, first: Pointer, stride: int = 1) -> Vector:
        """One weight for each unit, `stride` apart in memory, in all that unit's lanes."""
        each = [first.plus(unit, stride).repeat(lanes=self.lanes) for unit in range(self.units)]
        registers = [weight for weight in each for _ in range(self.body_registers)]
        if self.tail_rows:
            lanes = [unit * stride for unit in self._tail_units()]
            run = first.load(1 << lanes[-1].bit_length())
            registers.append(_shuffle(self.builder, run, run, lanes))
        return Vector(self.builder, registers)

    def rows(self, slot: Pointer) -> Vector:
        """One slot's values, for every unit alike."""
        registers = [place.load(self.lanes) for place in self._body(slot)] * self.units
        if self.tail_rows:
            registers.append(slot.plus(BODY).repeat(self.tail_rows))
        return Vector(self.builder, registers)

    def load(self, first: Pointer) -> Vector:
        """Each unit's own values, from slots that follow one another."""
        slots = [first.plus(unit, PANEL) for unit in range(self.units)]
        registers = [place.load(self.lanes) for slot in slots for place in self._body(slot)]
        if self.tail_rows:
            tail = _constant(0)
            for unit, slot in enumerate(slots):
                lanes = [i + WIDTH * (owner == unit) for i, owner in enumerate(self._tail_units())]
                tail = _shuffle(self.builder, tail, slot.plus(BODY).repeat(self.tail_rows), lanes)
            registers.append(tail)
        return Vector(self.builder, registers)

    def store(
        self, first: Pointer, vector: Vector, function: Callable[[Vector], Vector] = lambda v: v
    ) -> None:
        """The reverse of `load`. Applies `function` a unit at a time, which spares registers."""

        def compute(start: int, count: int) -> Sequence[Value]:
            return function(Vector(self.builder, vector.registers[start:][:count])).registers

        tail = compute(self.units * self.body_registers, 1)  # empty if there is none
        for unit in range(self.units):
            slot = first.plus(unit, PANEL)
            body = compute(unit * self.body_registers, self.body_registers)
            for place, register in zip(self._body(slot), body, strict=True):
                place.store(register)
            if self.tail_rows:
                lanes = range(unit * self.tail_rows, (unit + 1) * self.tail_rows)
                slot.plus(BODY).store(_shuffle(self.builder, tail[0], tail[0], lanes))
            _fence(self.builder)

    def fma_of_bits(self, bits: Vector, weights: Vector, sums: Vector) -> Vector:
        """`bits.fma(weights, sums)`, where each bit is 0 or 1.

        Each unit's first register takes a masked addition instead. The result is the same, and
        some CPUs have adders that would otherwise stand idle beside their multipliers.
        """
        builder, registers = self.builder, list(bits.fma(weights, sums).registers)
        is_one = builder.fcmp_ordered(">", bits.registers[0], _constant(0))
        for i in range(0, self.units * self.body_registers, self.body_registers):
            added = builder.fadd(sums.registers[i], weights.registers[i])
            registers[i] = builder.select(is_one, added, sums.registers[i])
        return Vector(builder, registers)

    def _body(self, slot: Pointer) -> list[Pointer]:
        first = slot.plus(self.first_row)
        return [first.plus(register, self.lanes) for register in range(self.body_registers)]

    def _tail_units(self) -> list[int]:
        """The unit in each lane of the tail's register. Spare lanes repeat the last."""
        return [min(lane // self.tail_rows, self.units - 1) for lane in range(WIDTH)]


def _each_tile(builder: Any, units: Value, tail: int) -> Iterator[Tile]:
    """Write the loop's body so that it runs on tiles that cover a block's panel."""
    rows = BODY if tail else PANEL
    for size in _each_size(builder, units):
        if _AVX512:
            yield Tile(builder, size, rows // WIDTH, tail_rows=tail)
            continue
        with _loop(builder, rows, 2 * WIDTH) as row:
            yield Tile(builder, size, 2, first_row=row)
        if tail:
            yield Tile(builder, size, 1, first_row=BODY, lanes=WIDTH // 2)


def _rows_in_panel(tail: int) -> int:
    return BODY + tail if tail else PANEL


@_emitted
def _forward_block(
    builder: Any,
    target: Pointer,
    units: Value,
    source: Pointer,
    inputs: Value,
    inputs_are_bits: Value,
    weights: Pointer,
    tail: int,
) -> None:
    """target = sigmoid(biases + source @ weights)"""

    def add_inputs(tile: Tile, sums: Sums, fma: Callable[..., Vector]) -> None:
        with _loop(builder, inputs) as i:
            x, w = tile.rows(source.plus(i, PANEL)), tile.weights(after_biases.plus(i, BLOCK))
            sums.set(fma(x, w, sums.get()))

    after_biases = weights.plus(BLOCK)
    for tile in _each_tile(builder, units, tail):
        sums = Sums(tile.weights(weights))
        if _AVX512:
            with builder.if_else(inputs_are_bits) as (bits, numbers):
                with bits:
                    add_inputs(tile, sums, tile.fma_of_bits)
                with numbers:
                    add_inputs(tile, sums, Vector.fma)
        else:  # AVX2 has no masks.
            add_inputs(tile, sums, Vector.fma)
        tile.store(target, sums.get(), _sigmoid)


@_emitted
def _backward_block(
    builder: Any,
    target: Pointer,
    units: Value,
    activations: Pointer,
    next_deltas: Pointer,
    next_units: Value,
    weights: Pointer,
    block_length: Value,
    tail: int,
) -> None:
    """target = (next_deltas @ weights.T) * a * (1 - a), for this block's activations a"""
    for tile in _each_tile(builder, units, tail):
        sums = Sums(tile.zeros())
        with _loop(builder, next_units, BLOCK) as start:
            block = weights.plus(builder.udiv(start, _index(BLOCK)), block_length)
            with _loop(builder, _at_most(builder, builder.sub(next_units, start), BLOCK)) as i:
                delta = tile.rows(next_deltas.plus(builder.add(start, i), PANEL))
                sums.set(delta.fma(tile.weights(block.plus(i), stride=BLOCK), sums.get()))
        a = tile.load(activations)
        tile.store(target, sums.get() * a.fma(-a, a))


def _partial_sums(source: Pointer, deltas: Pointer, units: int, first_rows: range) -> list[Value]:
    """A register of partial sums for each of `_update_block`'s weights, and zeros up to LANES."""
    builder, sums = source.builder, [_constant(0)] * LANES
    pairs = [(slot, unit) for slot in range(SLOTS) for unit in range(units)]
    for group in [pairs] if _AVX512 else [pairs[:8], pairs[8:]]:  # as many as the registers hold
        for row, (slot, unit) in itertools.product(first_rows, group):
            x, delta = (
                source.plus(slot * PANEL + row).load(),
                deltas.plus(unit * PANEL + row).load(),
            )
            i = slot * BLOCK + unit
            first = row == first_rows[0]
            sums[i] = builder.fmul(x, delta) if first else _call(builder, "fma", x, delta, sums[i])
        if not _AVX512:
            _fence(builder)
    return sums


def _add_neighbours(builder: Any, vectors: list[Value], distance: int) -> list[Value]:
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


@_emitted
def _update_block(
    builder: Any,
    weights: Pointer,
    source: Pointer,
    slots: Value,
    deltas: Pointer,
    units: Value,
    tail: int,
) -> None:
    """weights += source.T @ deltas, for SLOTS slots at a time.

    Each of the 15 weights a to o needs a sum over rows. It starts as LANES partial sums, where
    lane 3 holds rows 3, 19, 35 and 51. Each round then adds neighbours and halves the number of
    vectors, until the totals lie side by side as the weights do. A letter is a lane:

        16 vectors   aaaa aaaa aaaa aaaa    bbbb bbbb bbbb bbbb    ...
         8           aabb aabb aabb aabb    ccdd ccdd ccdd ccdd    ...    added 1 lane apart
         4           abcd abcd abcd abcd    efgh efgh efgh efgh    ...    the same again
         2           abcd abcd efgh efgh    ijkl ijkl mno0 mno0           added 4 lanes apart
         1           abcd efgh ijkl mno0                                  the same again

    The last lane adds zero to the weight that follows. AVX2 does the first two rounds for eight
    lanes at a time.
    """
    rows = _rows_in_panel(tail)
    for size in _each_size(builder, units):
        with _loop(builder, slots, SLOTS) as slot:
            halves = []
            for lane in range(0, LANES, WIDTH):
                sums = _partial_sums(
                    source.plus(slot, PANEL), deltas, size, range(lane, rows, LANES)
                )
                halves.append(_add_neighbours(builder, sums, distance=1))
            joined = [
                _shuffle(builder, h[0], h[-1], range(LANES)) for h in zip(*halves, strict=True)
            ]
            [totals] = _add_neighbours(builder, joined, distance=4)
            target = weights.plus(slot, BLOCK)
            target.store(builder.fadd(target.load(LANES), totals))


@_emitted
def _output_deltas(
    builder: Any,
    deltas: Pointer,
    errors: Pointer,
    outputs: Pointer,
    labels: Pointer,
    rows: Value,
    step: Value,
    tail: int,
) -> None:
    """deltas = step * (outputs - labels) in the first `rows` lanes, and zero in the others."""
    for lane in range(0, _rows_in_panel(tail), WIDTH):
        lanes = _floats(WIDTH)([float(lane + i) for i in range(WIDTH)])
        used = builder.fcmp_ordered("<", lanes, _splat(builder, rows))
        error = builder.fsub(outputs.plus(lane).load(), labels.plus(lane).load())
        error = builder.select(used, error, _constant(0))
        deltas.plus(lane).store(builder.fmul(_splat(builder, step), error))
        total = errors.plus(lane)
        total.store(builder.fadd(total.load(), _call(builder, "fabs", error)))


@_emitted
def _copy_panel(builder: Any, target: Pointer, source: Pointer, tail: int) -> None:
    for lane in range(0, _rows_in_panel(tail), WIDTH):
        target.plus(lane).store(source.plus(lane).load())


@_emitted
def _prefetch(builder: Any, place: Pointer) -> None:
    """Start to fetch an element into the cache. A place past the end is harmless."""
    address = builder.bitcast(place.address, cgutils.voidptr_t)
    function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # read, keep close, data


# 3. The network.

# Nothing here allocates, so reference counting (_nrt) would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _inlined[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def _compiled[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, compiled(function, nogil=True, **_OPTIONS))


@_inlined
def _slot(array: Floats, layers: Layers, layer: int, slot: int) -> Any:
    """The address of a slot in the activations or the deltas."""
    return _at(array, layers[layer, FIRST_ACTIVATION] + slot * PANEL)


@_inlined
def _forward(layers: Layers, weights: Floats, activations: Floats, bits: bool, tail: Tail) -> None:
    """Fill every layer's activations from those of the inputs, which may be known to be bits."""
    for layer in range(1, len(layers)):
        inputs, units = layers[layer - 1, UNITS], layers[layer, UNITS]
        source, are_bits = _slot(activations, layers, layer - 1, 1), bits and layer == 1
        first = layers[layer, FIRST_WEIGHT]
        for unit in range(0, units, BLOCK):
            target, block = _slot(activations, layers, layer, 1 + unit), _at(weights, first)
            _forward_block(target, units - unit, source, inputs, are_bits, block, tail)
            first += layers[layer, BLOCK_LENGTH]


@_inlined
def _backward(
    layers: Layers, weights: Floats, activations: Floats, deltas: Floats, tail: Tail
) -> None:
    """Fill the hidden layers' deltas from those of the output."""
    for layer in range(len(layers) - 2, 0, -1):
        units = layers[layer, UNITS]
        for unit in range(0, units, BLOCK):
            _backward_block(
                _slot(deltas, layers, layer, 1 + unit),
                units - unit,
                _slot(activations, layers, layer, 1 + unit),
                _slot(deltas, layers, layer + 1, 1),
                layers[layer + 1, UNITS],
                _at(weights, layers[layer + 1, FIRST_WEIGHT] + (1 + unit) * BLOCK),
                layers[layer + 1, BLOCK_LENGTH],
                tail,
            )


@_inlined
def _update(
    layers: Layers, weights: Floats, activations: Floats, deltas: Floats, tail: Tail
) -> None:
    """Add to each weight its input times its unit's delta, summed over the panel."""
    for layer in range(1, len(layers)):
        inputs, units = layers[layer - 1, UNITS], layers[layer, UNITS]
        source = _slot(activations, layers, layer - 1, 0)
        first = layers[layer, FIRST_WEIGHT]
        for unit in range(0, units, BLOCK):
            block_deltas = _slot(deltas, layers, layer, 1 + unit)
            _update_block(_at(weights, first), source, 1 + inputs, block_deltas, units - unit, tail)
            first += layers[layer, BLOCK_LENGTH]


@_inlined
def _load_panel(columns: Columns, row: int, activations: Floats, tail: Tail) -> None:
    for column in range(len(columns)):
        first = column * columns.shape[1] + row
        _prefetch(_at(columns, first + 2 * PANEL))
        _copy_panel(_at(activations, (1 + column) * PANEL), _at(columns, first), tail)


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
    tail: Tail,
) -> None:
    """Take one SGD step for each batch of rows start..stop, adding absolute errors to `errors`.

    `next_weights` starts equal to `weights` and collects the updates of a batch's panels. Where a
    batch is a single panel, it must be the same array. With a `tail`, a batch must fit in a short
    panel, and `deltas` must start as zeros.
    """
    outputs = _slot(activations, layers, len(layers) - 1, 1)
    output_deltas = _slot(deltas, layers, len(layers) - 1, 1)
    for batch in range(start, stop, batch_size):
        end = min(batch + batch_size, stop)
        step = np.float32(-learning_rate / (end - batch))
        for row in range(batch, end, PANEL):
            _load_panel(columns, row, activations, tail)
            _forward(layers, weights, activations, columns.itemsize == 1, tail)
            rows = np.float32(end - row)
            _output_deltas(
                output_deltas, _at(errors, 0), outputs, _at(labels, row), rows, step, tail
            )
            _backward(layers, weights, activations, deltas, tail)
            _update(layers, next_weights, activations, deltas, tail)
        if batch_size > PANEL:
            for at in range(0, len(weights), PANEL):
                _copy_panel(_at(weights, at), _at(next_weights, at), ())


@_compiled
def predict(
    columns: Columns, layers: Layers, weights: Floats, activations: Floats, outputs: Floats
) -> None:
    """Fill `outputs`, a whole number of panels, with the output unit's activations."""
    output = _slot(activations, layers, len(layers) - 1, 1)
    for row in range(0, len(outputs), PANEL):
        _load_panel(columns, row, activations, ())
        _forward(layers, weights, activations, columns.itemsize == 1, ())
        _copy_panel(_at(outputs, row), output, ())
