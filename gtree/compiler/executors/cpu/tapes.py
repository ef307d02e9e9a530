"""The two tapes of a program.

Forward: pack the weights, then the leaves, then level after level. Backward: pack the weights, the
levels from the top, the leaves, and last the sums over all rows that give shared gradients.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from gtree.compiler.executors.cpu import tape
from gtree.compiler.executors.cpu.assembler import Assembler, Tape, rows_of
from gtree.compiler.executors.cpu.homes import Home, Homes, Output, Pass, source_home
from gtree.compiler.executors.cpu.interpreter import INNER, LEAVES, LEVELS, LEVELS_BACK, ONCE
from gtree.compiler.executors.cpu.products import OUTER_PANELS, OUTER_ROWS, outer_scratch
from gtree.compiler.executors.cpu.tape import Operand
from gtree.compiler.executors.cpu.vector import BYTES
from gtree.compiler.program.language import Outer, Ref, Rows, Source, Store, Value
from gtree.compiler.program.passes import cut
from gtree.compiler.program.program import Backward, Program

WRITTEN = "node", "edge", "weight"
"""The tape writes all of such a source's gradient. To any other it adds."""

_PACKED = 32_768
"""The elements that one task packs."""


def forward_tape(program: Program, size: int, needs: tuple[bool, ...], hoists: bool) -> Tape:
    """``size`` is that of an element. ``hoists`` takes what needs no state out of the loop."""
    homes = _homes(program, needs)
    leaf, inner = (
        [
            Output(Home(("state", k), start, ("plan", "order")), Rows.NODE, ref)
            for k, start, ref in own
        ]
        for own in (program.leaf.results, program.inner.results)
    )
    before = _products(cut(program.inner.values, program.inner.results).before) if hoists else []
    loop = [value for value in program.inner.values if value not in before]
    passes = Pass(0, program.leaf.values, leaf), Pass(1, before, []), Pass(1, loop, inner)
    homes.settle(passes)

    assembler = _packing(homes, size, passes)
    for own, how in zip(passes, (LEAVES, INNER, LEVELS), strict=True):
        assembler.add_pass(own)
        assembler.end_stretch(how, waits=how != INNER)
    return assembler.finish()


def backward_tape(
    program: Program, size: int, needs: tuple[bool, ...], hoists: bool, given: tuple[bool, ...]
) -> Tape:
    """``given`` says for each state whether the caller has a gradient for it."""
    homes, found = _homes(program, needs), program.backward(needs)
    areas = {source: ("grad", i) for i, source in enumerate(program.sources) if needs[i]}
    leaf, inner = (
        [
            Output(source_home(areas[source], source).shifted(start), source.rows, ref)
            for source, start, ref in _stores(backward)
            if source.access in WRITTEN
        ]
        for backward in found
    )
    carried = [
        Output(Home(("edge_grad", k), start), Rows.EDGE, ref) for k, start, ref in found[1].states
    ]
    after = cut(found[1].values, found[1].states).after if hoists else []
    loop = [value for value in found[1].values if value not in after]
    passes = (
        Pass(1, loop, carried if hoists else carried + inner),
        Pass(0, found[0].values, leaf),
        Pass(1, after, inner if hoists else []),
    )
    homes.settle(passes, [_summed(backward) for backward in found])

    assembler = _packing(homes, size, passes)
    for k, is_given in enumerate(given):
        is_carried = any(store.target == k for store in found[1].states)
        assembler.seeds[k] = ["upstream"] * is_given + ["edge_grad"] * is_carried
    for own, how in zip(passes, (LEVELS_BACK, LEAVES, INNER), strict=True):
        assembler.add_pass(own)
        if how != LEVELS_BACK:
            _fill_unread(assembler, areas, found[own.stage])
        assembler.end_stretch(how, waits=how != INNER)

    assembler.end_stretch(ONCE, waits=True)
    for source, area in sorted(areas.items(), key=lambda item: item[0].access != "weight"):
        if source.access == "weight":
            _sum_weight(assembler, source, found)
        elif source.access not in WRITTEN:
            _sum_rows(assembler, source, area, found)
    return assembler.finish()


def _homes(program: Program, needs: tuple[bool, ...]) -> Homes:
    homes = Homes(program, list(map(_in_order, program.backward(needs))) if needs else [])
    for stage in program.stages:
        for value in stage.values:
            if value.op == "source" and value.detail.access != "mask":
                i, pitch = program.sources.index(value.detail), value.size * (value.rows > 0)
                homes.pitches |= {("source", i): pitch, ("grad", i): pitch}
    return homes


def _products(values: list[Value]) -> list[Value]:
    """The products among these, and all that comes before them."""
    last = max((i for i, value in enumerate(values) if value.op == "product"), default=-1)
    return values[: last + 1]


def _in_order(backward: Backward) -> list[Value]:
    """What is saved. What the last sums read comes first, so that the rest is in one piece."""
    last = {ref.value for ref in _summed(backward)}
    return sorted(backward.saved, key=lambda value: (value not in last, value.first))


def _stores(backward: Backward) -> list[Any]:
    return backward.sources


def _summed(backward: Backward) -> list[Ref]:
    """What the last sums read."""
    refs = [ref for source, _, ref in _stores(backward) if source.access not in WRITTEN]
    return refs + [ref for outer in backward.weights for ref in (outer.left, outer.right)]


def _packing(homes: Homes, size: int, passes: Sequence[Pass]) -> Assembler:
    assembler, lanes = Assembler(homes, size), BYTES // size
    for block in {v.detail: None for own in passes for v in own.values if v.op == "product"}:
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


def _sum_rows(assembler: Assembler, source: Source, area: Any, found: Sequence[Backward]) -> None:
    for assembler.stage, backward in enumerate(found):
        stores: list[Store] = [store for store in backward.sources if store.target == source]
        for _, start, ref in stores:
            out = assembler.place(source_home(area, source).shifted(start))
            assembler.combine("add", out, max(source.rows, Rows.NODE), ref)
    assembler.end_stretch(ONCE, waits=False)


def _sum_weight(assembler: Assembler, source: Source, found: Sequence[Backward]) -> None:
    """A task for each tile of a weight's gradient. A term covers a tile wholly or not at all."""
    terms = [
        (stage, o) for stage, b in enumerate(found) for o in b.weights if o.block.source == source
    ]
    spans = [_spans(outer) for _, outer in terms]
    height, width, *_ = source.view  # type: ignore[misc]
    area, size = (
        assembler.area(("grad", assembler.homes.program.sources.index(source))),
        assembler.size,
    )
    scratch = Operand(assembler.area(("outer",)), pitch=outer_scratch(size))

    for top, bottom in _cuts([own[0] for own in spans], height, OUTER_ROWS, 1):
        for left, right in _cuts(
            [own[1] for own in spans], width, OUTER_PANELS * BYTES // size, BYTES // size
        ):
            out, adds = Operand(area, (top * width + left) * size, width * size), 0
            shape = 1, right - left, bottom - top
            for (assembler.stage, outer), (down, across) in zip(terms, spans, strict=True):
                if top in down and left in across:
                    refs = (outer.left, outer.right)[:: -1 if outer.block.transposed else 1]
                    a, b = (
                        assembler.read(ref._replace(start=ref.start + shift), outer.rows)
                        for ref, shift in zip(
                            refs, (top - down.start, left - across.start), strict=True
                        )
                    )
                    assembler.emit(
                        "outer", rows_of(outer.rows), (*shape, adds), out, a, b, scratch, count=3
                    )
                    adds = 1
            if not adds:  # A sum over the edges into the leaves is zero.
                assembler.stage = 0
                assembler.emit("outer", tape.EDGES_IN, shape, out, out, out, scratch, count=0)
            assembler.end_stretch(ONCE, waits=False)


def _spans(outer: Outer) -> tuple[range, range]:
    """The rows and the columns of the stored weight."""
    block = outer.block.T if outer.block.transposed else outer.block
    return range(block.top, block.top + block.depth), range(block.left, block.left + block.width)


def _cuts(spans: list[range], size: int, most: int, unit: int) -> Iterator[tuple[int, int]]:
    bounds = sorted({0, size, *(span.start for span in spans), *(span.stop for span in spans)})
    for start, stop in pairwise(bounds):
        parts = -(-(stop - start) // most)
        step = -(-(stop - start) // (parts * unit)) * unit
        yield from pairwise([*range(start, stop, step), stop])
