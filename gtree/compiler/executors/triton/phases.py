"""Orders the values that a tile computes into phases, and those of a phase into loops.

A *loop* runs over blocks of columns, and computes values of the same rows and size together, in
registers. Any other operand comes from memory, where another thread may have put it. So it must
have been stored in an earlier *phase*, and each phase ends in a barrier.
"""

from collections.abc import Iterable, Iterator

from gtree.compiler.program.language import ELEMENTWISE, PRODUCTS, Ref, Rows, Value

GIVEN = "constant", "number", "source", "state"
"""The operations whose values are read where they are needed, and never computed."""

Loop = list[Value]
Phase = list[Loop]


def into_phases(values: Iterable[Value]) -> list[Phase]:
    """``values`` has operands first. An operand that is not among them is in memory already."""
    phase_of: dict[Value, int] = {}
    phases: list[dict[tuple[Rows, int], Loop]] = []
    for value in values:
        if value.op in GIVEN:
            continue
        earliest = (
            phase_of[ref.value] + (not _is_aligned(value, place))
            for place, ref in enumerate(value.args)
            if ref.value in phase_of
        )
        phase_of[value] = phase = max(earliest, default=0)
        if phase == len(phases):
            phases.append({})
        phases[phase].setdefault((value.rows, value.size), []).append(value)
    return [list(loops.values()) for loops in phases]


def read_from_memory(phases: list[Phase]) -> Iterator[Ref]:
    """The operands that are not computed in the loop that reads them."""
    for phase in phases:
        for loop in phase:
            own = set(loop)
            yield from (ref for value in loop for ref in value.args if ref.value not in own)


def _is_aligned(value: Value, place: int) -> bool:
    """Whether each element of the value reads just the same element of this operand."""
    ref = value.args[place]
    is_addend = value.op in PRODUCTS and place == 1
    is_copy = value.op in ("store", "join") and len(value.args) == 1
    is_elementwise = value.op in ELEMENTWISE or is_addend or is_copy
    return is_elementwise and ref.is_whole and ref.value.rows == value.rows
