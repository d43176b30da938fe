"""A vector of eight numbers for numba, so that kernels serve eight predicted units at once.

LLVM maps the type to whatever vector registers the processor has. Operators work lane by lane,
and a scalar operand stands for itself in every lane. `load` and `store` see a C-ordered array as
rows of eight.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

LANES = 8
Vector = Any
intrinsic: Any = extending.intrinsic  # its stub mistakes the typing context for an argument


def empty(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """An array of vectors that start on cache lines, which halves the cost of a load."""
    size = math.prod(shape) * LANES
    buffer = np.empty(size + LANES, dtype)
    start = -buffer.ctypes.data % 64 // 8
    return buffer[start : start + size].reshape(*shape, LANES)


def pack(rows: np.ndarray, fill: float) -> np.ndarray:
    """Turn (unit, column) into (packet, column, lane), padding the last packet with `fill`."""
    packets, columns = -(-len(rows) // LANES), rows.shape[1]
    padded = np.full((packets * LANES, columns), fill, rows.dtype)
    padded[: len(rows)] = rows
    packed = empty(packets, columns, dtype=rows.dtype)
    packed[:] = padded.reshape(packets, LANES, columns).transpose(0, 2, 1)
    return packed


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


_FLOATS, _INTS, _MASK = map(_VectorType, (types.float64, types.int64, types.boolean))
_I32 = ir.IntType(32)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _common(*kinds: Any) -> _VectorType:
    """The vector type to which vectors or scalars of these types widen."""
    dtypes = [getattr(kind, "dtype", kind) for kind in kinds]
    if any(isinstance(dtype, types.Float) for dtype in dtypes):
        return _FLOATS
    return _MASK if all(isinstance(dtype, types.Boolean) for dtype in dtypes) else _INTS


def _widen(context: Any, builder: Any, value: Any, kind: Any, to: _VectorType) -> Any:
    vector = context.get_value_type(to)
    if isinstance(kind, _VectorType):
        return value if kind == to else builder.sitofp(value, vector)
    first = builder.insert_element(
        vector(None), context.cast(builder, value, kind, to.dtype), _I32(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, LANES)(None))


def _llvm(builder: Any, name: str, result: Any, *operands: Any, flags: Any = ()) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, operands, fastmath=flags)


def _define(function: Any, emit: Callable[..., Any], result: _VectorType | None = None) -> None:
    """Teach numba a binary function; `emit(builder, is_float, a, b)` gives its instruction."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            if isinstance(a, _VectorType) or isinstance(b, _VectorType):
                return result or _common(a, b)
            return None

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, to == _FLOATS, *(_widen(context, builder, *p, to) for p in pairs))

    for pair in (
        (_VectorType, _VectorType),
        (_VectorType, types.Number),
        (types.Number, _VectorType),
    ):
        lower_builtin(function, *pair)(lower)


def _instruction(for_ints: str, for_floats: str = "") -> Callable[..., Any]:
    return lambda builder, floats, a, b: getattr(builder, for_floats if floats else for_ints)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, floats: bool, a: Any, b: Any) -> Any:
        return builder.fcmp_ordered(symbol, a, b) if floats else builder.icmp_signed(symbol, a, b)

    return emit


def _choice(symbol: str) -> Callable[..., Any]:
    compare = _comparison(symbol)
    return lambda builder, floats, a, b: builder.select(compare(builder, floats, a, b), a, b)


def _of_numbers(name: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: _llvm(builder, name, a.type, a, b, flags=("nnan", "nsz"))


def _function(emit: Callable[..., Any]) -> Callable[[Vector, Vector], Vector]:
    def function(a: Vector, b: Vector) -> Vector:
        raise TypeError("functions of vectors run only inside a kernel")

    _define(function, emit)
    return function


_define(operator.add, _instruction("add", "fadd"))
_define(operator.sub, _instruction("sub", "fsub"))
_define(operator.mul, _instruction("mul", "fmul"))
_define(operator.truediv, _instruction("sdiv", "fdiv"))
_define(operator.and_, _instruction("and_"))
_define(operator.or_, _instruction("or_"))
_define(operator.lshift, _instruction("shl"))
_define(operator.rshift, _instruction("lshr"))
_define(operator.lt, _comparison("<"), _MASK)
_define(operator.le, _comparison("<="), _MASK)
_define(operator.eq, _comparison("=="), _MASK)
# The smaller or the larger of each lane, or the second operand where either is NaN.
minimum, maximum = _function(_choice("<")), _function(_choice(">"))
# The same for floats that are not NaN. LLVM never turns these into a slow masked store.
lesser = _function(_of_numbers("llvm.minnum.v8f64"))
greater = _function(_of_numbers("llvm.maxnum.v8f64"))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, item: Any) -> Any:
    """Where item number `index` lies, if the array or pointer held items of that LLVM type."""
    is_pointer = isinstance(kind, types.CPointer)
    data = array if is_pointer else context.make_array(kind)(context, builder, array).data
    address = builder.gep(data, [index], source_etype=item)
    address.type = ir.PointerType()  # opaque; llvmlite would skip a cast to it as doing nothing
    return address


def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, item = signature.args[0], context.get_data_type(signature.return_type)
    address = _address(context, builder, array, values[0], values[1], item)
    return builder.load(address, typ=item, align=array.dtype.bitwidth // 8)


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    return _common(array)(array, types.intp), _read


@intrinsic
def element(typing: Any, array: Any, position: Any) -> Any:
    """`array.flat[position]`, without numba's handling of negative indices."""
    return array.dtype(array, types.intp), _read


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _widen(context, builder, values[2], value, _common(array))
        address = _address(context, builder, array, values[0], values[1], vector.type)
        builder.store(vector, address, align=8)

    return types.void(array, types.intp, value), emit


@intrinsic
def registers(typing: Any) -> Any:
    """Room for 32 float vectors, which stay in registers if every row number is a constant."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(context.get_value_type(_FLOATS), 32))
        return builder.bitcast(room, context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(), emit


@intrinsic
def with_lane(typing: Any, vector: Any, lane: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_element(values[0], values[2], values[1])

    return _FLOATS(_FLOATS, types.intp, types.float64), emit


@intrinsic
def fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a x b + c, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        operands = [_widen(context, builder, *pair, _FLOATS) for pair in pairs]
        return _llvm(builder, "llvm.fmuladd.v8f64", operands[0].type, *operands)

    return _FLOATS(a, b, c), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[0], value, signature.return_type)

    return _common(value)(value), emit


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = signature.return_type
        chosen = _widen(context, builder, values[1], a, to)
        return builder.select(values[0], chosen, _widen(context, builder, values[2], b, to))

    return _common(a, b)(mask, a, b), emit


def _unary(result: Any, operand: Any, emit: Callable[..., Any]) -> Any:
    """A function of one value; `emit(builder, value, result type)` gives its instruction."""

    def define(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, values[0], context.get_value_type(result))

        return result(operand), lower

    return intrinsic(define)


def _sum(builder: Any, vector: Any, scalar: Any) -> Any:
    for width in 4, 2, 1:
        partner = ir.VectorType(_I32, LANES)([lane ^ width for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, partner))
    return builder.extract_element(vector, _I32(0))


_BYTE = ir.IntType(LANES)
total = _unary(types.float64, _FLOATS, _sum)
sqrt = _unary(_FLOATS, _FLOATS, lambda b, value, to: _llvm(b, "llvm.sqrt.v8f64", to, value))
absolute = _unary(_FLOATS, _FLOATS, lambda b, value, to: _llvm(b, "llvm.fabs.v8f64", to, value))
view_int = _unary(types.int64, types.float64, lambda b, value, to: b.bitcast(value, to))
view_ints = _unary(_INTS, _FLOATS, lambda b, value, to: b.bitcast(value, to))
view_floats = _unary(_FLOATS, _INTS, lambda b, value, to: b.bitcast(value, to))
to_bits = _unary(types.int64, _MASK, lambda b, mask, to: b.zext(b.bitcast(mask, _BYTE), to))
from_bits = _unary(_MASK, types.int64, lambda b, bits, to: b.bitcast(b.trunc(bits, _BYTE), to))
count = _unary(
    types.int64,
    _MASK,
    lambda b, mask, to: b.zext(_llvm(b, "llvm.ctpop.i8", _BYTE, b.bitcast(mask, _BYTE)), to),
)
