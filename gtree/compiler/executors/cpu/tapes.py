"""The two tapes of a program.

Forward: pack the weights, then the leaves, then level after level. Backward: pack the weights, the
levels from the top, the leaves, and last the sums over all rows that give shared gradients.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from gtree.compiler.executors.cpu.assembler import Assembler, Tape, rows_of
from gtree.compiler.executors.cpu.homes import Home, Homes, Output, Pass, source_home
from gtree.compiler.executors.cpu.kernel import outer, tape
from gtree.compiler.executors.cpu.kernel.interpreter import INNER, LEAVES, LEVELS, LEVELS_BACK, ONCE
from gtree.compiler.executors.cpu.kernel.tape import Operand
from gtree.compiler.executors.cpu.kernel.vector import BYTES
from gtree.compiler.program.language import Block, Outer, Ref, Rows, Source, Store, Value
from gtree.compiler.program.passes import cut
from gtree.compiler.program.program import Backward, Program

WRITTEN = "node", "edge", "weight"
"""The tape writes all of such a source's gradient. To any other it adds."""

_PACKED = 32_768
"""The elements that one task packs."""


class Options(NamedTuple):
    """What a tape is made for, beside its program.

    Attributes:
        size: The bytes in an element.
        needs: For each source, whether it needs a gradient. Empty if none does.
        packs: Whether the weights are packed.
        hoists: Whether the products that need no state are taken out of the loop over levels.
    """

    size: int
    needs: tuple[bool, ...]
    packs: bool
    hoists: bool


def forward_tape(program: Program, options: Options) -> Tape:
    homes, inner = _homes(program, options.needs), program.inner
    hoisted = _up_to_last_product(cut(inner.values, inner.results).before) if options.hoists else []
    passes = (
        Pass(0, program.leaf.values, _states(program.leaf.results)),
        Pass(1, hoisted, []),
        Pass(1, [value for value in inner.values if value not in hoisted], _states(inner.results)),
    )
    homes.settle(passes)

    assembler = _start(homes, options, passes)
    for work, how in zip(passes, (LEAVES, INNER, LEVELS), strict=True):
        assembler.add_pass(work)
        assembler.end_stretch(how, waits=how != INNER)
    return assembler.finish()


def backward_tape(program: Program, options: Options, has_upstream: tuple[bool, ...]) -> Tape:
    """``has_upstream`` says for each state whether the caller has a gradient for it."""
    homes, stages = _homes(program, options.needs), program.backward(options.needs)
    (leaf, inner), wanted = stages, zip(program.sources, options.needs, strict=True)
    areas = {source: homes.area_of("grad", source) for source, need in wanted if need}
    to_children = [
        Output(Home(("edge_grad", k), at), Rows.EDGE, ref) for k, at, ref in inner.states
    ]
    to_sources = _written(inner, areas)
    hoisted = cut(inner.values, inner.states).after if options.hoists else []
    loop = [value for value in inner.values if value not in hoisted]
    passes = (
        Pass(1, loop, to_children if options.hoists else to_children + to_sources),
        Pass(0, leaf.values, _written(leaf, areas)),
        Pass(1, hoisted, to_sources if options.hoists else []),
    )
    homes.settle(passes, [_summed(backward) for backward in stages])

    assembler = _start(homes, options, passes)
    assembler.has_upstream = {k for k, is_given in enumerate(has_upstream) if is_given}
    assembler.has_edge_grad = {store.target for store in inner.states}
    for work, how in zip(passes, (LEVELS_BACK, LEAVES, INNER), strict=True):
        assembler.add_pass(work)
        if how != LEVELS_BACK:
            _fill_unread(assembler, areas, stages[work.stage])
        assembler.end_stretch(how, waits=how != INNER)

    assembler.end_stretch(ONCE, waits=True)
    # The long tasks come first, so that the threads end together.
    for source in sorted(areas, key=lambda source: (not source.matrix, source.access != "weight")):
        if source.access == "weight":
            _sum_weight(assembler, source, stages)
        elif source.access == "matrices":
            _sum_matrices(assembler, source, stages)
        elif source.access not in WRITTEN:
            _sum_rows(assembler, source, areas[source], stages)
    return assembler.finish()


def _homes(program: Program, needs: tuple[bool, ...]) -> Homes:
    homes = Homes(program, list(map(_saved_in_order, program.backward(needs))) if needs else [])
    values = (value for stage in program.stages for value in stage.values if value.op == "source")
    row_sizes = {value.detail: value.size for value in values}
    for i, source in enumerate(program.sources):
        size = source.view[1] if source.view else row_sizes[source]
        pitch = 0 if source.rows == Rows.SHARED else size
        homes.pitches |= {("source", i): pitch, ("grad", i): pitch}
    return homes


def _states(results: list[Store]) -> list[Output]:
    return [Output(Home(("state", k), at, ("plan", "order")), Rows.NODE, r) for k, at, r in results]


def _written(backward: Backward, areas: dict[Source, Any]) -> list[Output]:
    """The gradients of the sources that have a row for each node or edge."""
    return [
        Output(source_home(areas[source], source).shifted(start), source.rows, ref)
        for source, start, ref in _source_stores(backward)
        if source.access in WRITTEN
    ]


def _up_to_last_product(values: list[Value]) -> list[Value]:
    last = max((i for i, value in enumerate(values) if value.op == "product"), default=-1)
    return values[: last + 1]


def _saved_in_order(backward: Backward) -> list[Value]:
    """What the last sums read comes first, so that the columns that fall free are in one piece."""
    last = {ref.value for ref in _summed(backward)}
    return sorted(backward.saved, key=lambda value: (value not in last, value.first))


def _source_stores(backward: Backward) -> list[Any]:
    """The target of each is a ``Source``."""
    return backward.sources


def _summed(backward: Backward) -> list[Ref]:
    """What the last sums read."""
    refs = [ref for source, _, ref in _source_stores(backward) if source.access not in WRITTEN]
    return refs + [ref for term in backward.weights for ref in (term.left, term.right)]


def _start(homes: Homes, options: Options, passes: Sequence[Pass]) -> Assembler:
    """An assembler with the tasks that pack the weights of these passes."""
    assembler, lanes = Assembler(homes, options.size), BYTES // options.size
    blocks = {v.detail: None for work in passes for v in work.values if v.op == "product"}
    for block in blocks if options.packs else ():
        step = max(1, _PACKED // (block.depth * lanes)) * lanes
        for first in range(0, block.width, step):
            assembler.pack(block, first, min(step, block.width - first))
            assembler.end_stretch(ONCE, waits=False)
    return assembler


def _fill_unread(assembler: Assembler, areas: dict[Source, Any], backward: Backward) -> None:
    """Zeros for the rows of a stage that does not read a source."""
    stored = {store.target for store in backward.sources}
    for source, area in areas.items():
        if source.access in ("node", "edge") and source not in stored:
            size = assembler.homes.pitches[area]
            assembler.fill(source_home(area, source), source.rows, size, 0)


def _sum_rows(assembler: Assembler, source: Source, area: Any, stages: Sequence[Backward]) -> None:
    """One task for the gradient of a bias, a table, or the children's rows of a tensor."""
    for stage, backward in enumerate(stages):
        assembler.stage = stage
        for target, start, ref in backward.sources:
            if target == source:
                out = assembler.place(source_home(area, source).shifted(start))
                assembler.combine("add", out, max(source.rows, Rows.NODE), ref)
    assembler.end_stretch(ONCE, waits=False)


def _terms(source: Source, stages: Sequence[Backward]) -> list[tuple[int, Outer]]:
    """The terms of a weight's gradient, each with its stage, and turned as the weight is stored."""
    return [
        (
            stage,
            Outer(block.T, rows, right, left)
            if block.transposed
            else Outer(block, rows, left, right),
        )
        for stage, backward in enumerate(stages)
        for block, rows, left, right in backward.weights
        if block.source == source
    ]


def _sum_matrices(assembler: Assembler, source: Source, stages: Sequence[Backward]) -> None:
    for stage, (block, rows, left, right) in _terms(source, stages):
        assembler.stage = stage
        out = assembler.weight("grad", block, rows)
        factors = assembler.read(left, rows), assembler.read(right, rows)
        assembler.emit("chosen_outer", rows_of(rows), (1, block.width, block.depth), out, *factors)
    assembler.end_stretch(ONCE, waits=False)


def _sum_weight(assembler: Assembler, source: Source, stages: Sequence[Backward]) -> None:
    """A task for each rectangle of a weight's gradient. A term covers all of one, or none of it."""
    terms, lanes = _terms(source, stages), BYTES // assembler.size
    height, width, *_ = source.view  # type: ignore[misc]
    downs = [range(term.block.top, term.block.top + term.block.depth) for _, term in terms]
    acrosses = [range(term.block.left, term.block.left + term.block.width) for _, term in terms]
    scratch = Operand(assembler.area(("outer",)), pitch=outer.scratch_bytes(assembler.size))

    for top, bottom in _cuts(downs, height, outer.MOST_ROWS, 1):
        for left, right in _cuts(acrosses, width, outer.MOST_PANELS * lanes, lanes):
            out = assembler.weight("grad", Block(source, False, top, left, 0, 0))
            shape = 1, right - left, bottom - top
            covering = [k for k in range(len(terms)) if top in downs[k] and left in acrosses[k]]
            for k in covering:
                assembler.stage, (block, rows, a, b) = terms[k]
                first = assembler.read(a._replace(start=a.start + top - block.top), rows)
                second = assembler.read(b._replace(start=b.start + left - block.left), rows)
                operands, is_last = (out, first, second, scratch), k == covering[-1]
                assembler.emit("outer", rows_of(rows), (*shape, is_last), *operands, count=3)
            if not covering:  # A sum over the edges into the leaves is zero.
                assembler.stage = 0
                assembler.emit(
                    "outer", tape.EDGES_IN, (*shape, True), out, out, out, scratch, count=0
                )
            assembler.end_stretch(ONCE, waits=False)


def _cuts(spans: list[range], size: int, most: int, unit: int) -> Iterator[tuple[int, int]]:
    """Cut ``range(size)`` at both ends of each span, and then into parts of at most ``most``."""
    bounds = sorted({0, size, *(span.start for span in spans), *(span.stop for span in spans)})
    for start, stop in pairwise(bounds):
        parts = -(-(stop - start) // most)
        step = -(-(stop - start) // (parts * unit)) * unit
        yield from pairwise([*range(start, stop, step), stop])
