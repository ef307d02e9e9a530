"""A SIMD vector as a numba type, with arithmetic, loads and stores.

Explicit vectors keep a tile of a matrix product in registers, and leave no scalar tail on rows
whose length is no multiple of the register's. LLVM maps them onto the machine at hand.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gtree.graph.jit import compiled

# The features that numba compiles for are part of its cache key.
BYTES = 128 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 64
"""The size of a vector: two registers of AVX2 or AVX-512, or four of NEON."""

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
"""The kernels allocate nothing and raise nothing, so they count no references."""

helper: Callable[[Any], Any] = partial(numba.njit, no_cpython_wrapper=True, **OPTIONS)
"""Compiles a function that only compiled code calls."""

kernel: Callable[[Any], Any] = partial(compiled, **OPTIONS)
"""Compiles a function that Python calls, and that runs on one thread."""

_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _define(operation: Any, instruction: str) -> None:
    """Give vectors an operator, for two of them or for one and a number."""

    @type_callable(operation)
    def _(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

        return result

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type
        operands = [
            value
            if kind == vector
            else splat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *pair)(lower)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


@intrinsic
def lanes(typing: Any, like: Any) -> Any:
    """How many of an array's elements fill a vector."""
    count = Vector(like.dtype).lanes
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    vector = Vector(like.dtype)
    return vector(like), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return a(a, b), lower


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """A pointer to ``matrix[row, column]``, and the length of the rest of that row."""
    kind, matrix = signature.args[0], context.make_array(signature.args[0])
    matrix = matrix(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return pointer, builder.sub(builder.extract_value(matrix.shape, 1), arguments[2])


def access(builder: Any, pointer: Any, rest: Any, kind: Any, value: Any = None) -> Any:
    """Load a vector, or store ``value``. Lanes past the end of the row are masked."""
    pointer, result = (
        builder.bitcast(pointer, kind.as_pointer()),
        cgutils.alloca_once(builder, kind),
    )
    with builder.if_else(builder.icmp_signed(">=", rest, rest.type(kind.count)), True) as branches:
        with branches[0]:
            if value is None:
                builder.store(builder.load(pointer, align=4), result)
            else:
                builder.store(value, pointer, align=4)
        with branches[1]:
            places = ir.VectorType(_INT, kind.count)(list(range(kind.count)))
            limit = splat(builder, builder.trunc(rest, _INT), kind.count)
            where = [pointer, _INT(4), builder.icmp_signed("<", places, limit)]
            if value is None:
                builder.store(_call(builder, "masked.load", kind, kind, *where, kind(None)), result)
            else:
                _call(builder, "masked.store", kind, ir.VoidType(), value, *where)
    return builder.load(result)


def _call(builder: Any, name: str, kind: Any, returned: Any, *arguments: Any) -> Any:
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}.p0"
    signature = ir.FunctionType(returned, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The vector at ``matrix[row, column:]``, filled up with zeros past the end of the row."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return access(builder, *_address(context, builder, signature, arguments), kind)

    return Vector(matrix.dtype)(matrix, types.intp, types.intp), lower


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Write as much of a vector to ``matrix[row, column:]`` as fits in that row."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments)
        access(builder, *place, arguments[3].type, arguments[3])

    return types.none(matrix, types.intp, types.intp, Vector(matrix.dtype)), lower
