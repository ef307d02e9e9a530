"""Raw addresses in the code that is being built. The interpreter knows tensors only by these."""

import copy
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from gtree.compiler.executors.cpu.kernel.functions import Lanes
from gtree.compiler.executors.cpu.kernel.vector import Vector, access, splat

INT = ir.IntType(64)


class Memory:
    """Emits loads and stores for one floating-point type.

    Attributes:
        size: Of an element, in bytes.
        lanes: The elements in a vector.
    """

    def __init__(self, context: Any, builder: Any, dtype: Any) -> None:
        self.builder, self.kind = builder, context.get_value_type(Vector(dtype))
        self.size, self.lanes = dtype.bitwidth // 8, self.kind.count
        self.zeros = Lanes(builder, self.kind(None))

    def narrowed(self, lanes: int) -> "Memory":
        """The same for shorter vectors."""
        other = copy.copy(self)
        other.kind, other.lanes = ir.VectorType(self.kind.element, lanes), lanes
        return other

    def at(self, address: Any, *terms: Any) -> Any:
        """``address`` plus the product of each pair of terms."""
        numbers = [INT(term) if isinstance(term, int) else term for term in terms]
        for count, distance in zip(numbers[::2], numbers[1::2], strict=True):
            address = self.builder.add(address, self.builder.mul(count, distance))
        return address

    def pointer(self, address: Any, kind: Any = None) -> Any:
        return self.builder.inttoptr(address, (kind or self.kind).as_pointer())

    def integer(self, table: Any, index: Any) -> Any:
        return self.builder.load(self.pointer(self.at(table, index, 8), INT))

    def number(self, address: Any) -> Lanes:
        """One element, in all lanes."""
        found = self.builder.load(self.pointer(address, self.kind.element))
        return Lanes(self.builder, splat(self.builder, found, self.lanes))

    def load(self, address: Any, count: Any = None) -> Lanes:
        """A vector. With ``count``, at most so many elements, and then zeros."""
        if count is None:
            return Lanes(self.builder, self.builder.load(self.pointer(address), align=4))
        return Lanes(self.builder, access(self.builder, self.pointer(address), count, self.kind))

    def prefetch(self, address: Any) -> None:
        """Start to fetch a cache line that is needed soon. The address may be anything."""
        pointer, small = self.builder.inttoptr(address, cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, small, small, small])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        self.builder.call(function, [pointer, small(0), small(3), small(1)])

    def store(self, address: Any, lanes: Lanes, count: Any = None) -> None:
        if count is None:
            self.builder.store(lanes.value, self.pointer(address), align=4)
        else:
            access(self.builder, self.pointer(address), count, self.kind, lanes.value)


def emitted(emit: Callable[..., None]) -> Any:
    """Turn ``emit(memory, *integers)`` into ``function(like, (*integers,))`` for compiled code.

    ``like`` is an array of the floating-point type.
    """

    @intrinsic
    def function(typing: Any, like: Any, integers: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            values = (builder.extract_value(arguments[1], i) for i in range(len(integers)))
            emit(Memory(context, builder, like.dtype), *values)

        return types.none(like, types.UniTuple(types.int64, len(integers))), lower

    return function


@emitted
def prefetch(memory: Memory, start: Any, size: Any) -> None:
    """Start to fetch so many bytes."""
    with cgutils.for_range_slice(memory.builder, INT(0), size, INT(64)) as (offset, _):
        memory.prefetch(memory.builder.add(start, offset))


@intrinsic
def integer(typing: Any, table: Any, index: Any) -> Any:
    """``table[index]``, where ``table`` is the address of 64-bit integers."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return Memory(context, builder, types.float64).integer(*arguments)

    return types.int64(types.int64, types.int64), lower


@intrinsic
def address_of(typing: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, arguments[0]).data, INT)

    return types.int64(array), lower
