"""Renders a program as the text of two Triton kernels.

A kernel has a branch for each *step*, and a call launches it for each in turn.

- ``SPREAD`` gives each program one tile. Forward, it comes first, and computes the leaves and what
  ``cut`` hoists out of the loop. Backward, it follows the walks, with the leaves and all that no
  child waits for.
- In ``WALK``, each program walks its tiles: forward from the leaves up, backward the other way.
- ``SUM`` ends the backward pass, with the gradients of the weights.

No element of memory is written twice, so nothing is added atomically.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from gtree.compiler.executors.triton.memory import EDGES, NODES, ONE_ROW, Buffer, span_of
from gtree.compiler.executors.triton.operands import At, Operands, power_of_two
from gtree.compiler.executors.triton.operations import Patch
from gtree.compiler.executors.triton.phases import GIVEN, Loop, Phase, into_phases, read_from_memory
from gtree.compiler.executors.triton.text import Text
from gtree.compiler.executors.triton.tiles import TILE
from gtree.compiler.executors.triton.weights import Sums
from gtree.compiler.program.language import Ref, Rows, Source, Store, Value
from gtree.compiler.program.passes import cut
from gtree.compiler.program.program import Backward, Program

SPREAD, WALK, SUM = range(3)

COUNTS = "leaves", "nodes", "edges", "walks"
ARRAYS = {
    "order": "nodes",
    "in_start": "nodes + 1",
    "out_start": "nodes + 1",
    "edge_order": "edges",
    "child": "edges",
    "parent": "edges",
    "out_edge": "edges",
}
"""The argument ``graph`` holds the counts, these arrays of the plan, the walks and the tiles."""


class Rendered(NamedTuple):
    """A kernel's text, and what its caller must pass.

    Attributes:
        arguments: What each argument is, such as ``("source", 2)`` or ``("work",)``.
        saved: What the forward pass keeps for the backward pass.
        work: What one pass needs while it runs.
        grads: The gradients of the sources that have rows. They start as zeros.
    """

    text: str
    arguments: list[tuple[Any, ...]]
    saved: Buffer
    work: Buffer
    grads: Buffer
    sums: Sums


def forward_kernel(program: Program, needs: tuple[bool, ...], precision: str) -> Rendered:
    """``needs`` says which sources need a gradient, and is empty if none does."""
    before, loop, _ = cut(program.inner.values, program.inner.results)
    leaves = into_phases([*program.leaf.values, *_as_values(program.leaf.results, Rows.NODE)])
    hoisted = into_phases(before)
    walked = into_phases([*loop, *_as_values(program.inner.results, Rows.NODE)])
    kernel = _Kernel(program, needs, precision, is_forward=True)
    kernel.make_room(0, read_from_memory(leaves))
    kernel.make_room(1, read_from_memory(hoisted + walked))
    kernel.tiles(leaves, hoisted, walked)
    return kernel.finish("gtree_forward", Sums([]))


def backward_kernel(program: Program, needs: tuple[bool, ...], precision: str) -> Rendered:
    passes = leaf, inner = program.backward(needs)
    before, loop, after = cut(inner.values, inner.states)
    leaves = into_phases([*leaf.values, *_as_values(leaf.sources)])
    walked = into_phases([*before, *loop, *_as_values(inner.states, Rows.EDGE)])
    deferred = into_phases([*after, *_as_values(inner.sources)])
    kernel = _Kernel(program, needs, precision, is_forward=False)
    for state in {store.target for store in inner.states if isinstance(store.target, int)}:
        kernel.work.add(("to_child", state), EDGES, program.sizes[state])
    for stage, phases in enumerate((leaves, walked + deferred)):
        kernel.make_room(stage, [*read_from_memory(phases), *_summed(passes[stage])])
        kernel.make_room_for_gradients(stage, passes[stage].sources)
    kernel.tiles(leaves, deferred, walked)
    sums = Sums(passes)
    with kernel.text.block(f"if step == {SUM}"):
        sums.render(kernel.operands, precision)
    return kernel.finish("gtree_backward", sums)


def _as_values(stores: list[Store], rows: Rows | None = None) -> Iterator[Value]:
    """Stores as one more operation. Those to a shared source are left to :class:`Sums`."""
    for store in stores:
        own = store.target.rows if isinstance(store.target, Source) else rows
        if own:
            yield Value("store", own, store.ref.size, (store.ref,), store, -1)


def _summed(backward: Backward) -> Iterator[Ref]:
    """What the gradients of weights and of shared sources read."""
    for outer in backward.weights:
        yield from (outer.left, outer.right)
    for target, _, ref in backward.sources:
        if isinstance(target, Source) and target.rows == Rows.SHARED:
            yield ref


class _Kernel:
    def __init__(
        self, program: Program, needs: tuple[bool, ...], precision: str, *, is_forward: bool
    ) -> None:
        self.program, self.precision, self.is_forward = program, precision, is_forward
        self.saved, self.work, self.grads = Buffer("saved"), Buffer("work"), Buffer("grads")
        for state, size in enumerate(program.sizes):
            self.saved.add(("state", state), NODES, size)
        for stage, backward in enumerate(program.backward(needs) if needs else ()):
            for value in sorted(backward.saved, key=lambda value: value.first):
                if value.op not in GIVEN:
                    self.saved.add(value, span_of(stage, value.rows), value.size)
        self.text = Text()
        buffers = [self.saved, self.work, self.grads]
        self.operands = Operands(program, self.text, buffers, reports=is_forward)

    def make_room(self, stage: int, refs: Iterable[Ref]) -> None:
        for value, *_ in refs:
            if value.op not in GIVEN and value not in self.saved:
                self.work.add(value, span_of(stage, value.rows), value.size)

    def make_room_for_gradients(self, stage: int, stores: list[Store]) -> None:
        """Several rows may read one row of a table or of a child. torch adds their gradients."""
        ends = {store.target: store.start + store.ref.size for store in stores}
        for source, size in ends.items():
            if not isinstance(source, Source) or source.rows == Rows.SHARED:
                continue
            if source.access == "table":
                self.grads.add(source, ONE_ROW, source.view[0] * size)  # type: ignore[index]
            else:
                self.grads.add(source, EDGES if source.access == "edge" else NODES, size)
            if source.access in ("table", "child"):
                self.work.add(("to_add", stage, source), span_of(stage, source.rows), size)

    def tiles(self, leaves: list[Phase], spread: list[Phase], walked: list[Phase]) -> None:
        text, let = self.text, self.text.let
        self._unpack_graph()
        with text.block(f"if {text.argument('step')} == {SPREAD}"):
            leaf_tiles = let(f"(leaves + {TILE - 1}) // {TILE}")
            with text.block(f"if program < {leaf_tiles}"):
                first = let(f"program.to(tl.int64) * {TILE}", "first")
                self._tile(0, leaves, first, let(f"tl.minimum({first} + {TILE}, leaves)", "end"))
            with text.block("else"):
                first = let(f"leaves + (program - {leaf_tiles}) * {TILE}", "first")
                self._tile(1, spread, first, let(f"tl.minimum({first} + {TILE}, nodes)", "end"))
        with text.block(f"if step == {WALK}"):
            walk = let(f"walk_start + {text.argument('first_walk')} + program")
            start, stop = let(f"tl.load({walk})"), let(f"tl.load({walk} + 1)")
            with text.loop(start, stop) as turn:
                tile = turn if self.is_forward else f"({start} + {stop} - 1 - {turn})"
                first = let(f"tl.load(tiles + 2 * {tile})", "first")
                self._tile(1, walked, first, let(f"tl.load(tiles + 2 * {tile} + 1)", "end"))

    def finish(self, name: str, sums: Sums) -> Rendered:
        text, arguments = self.text.function(name), list(self.text.arguments)
        return Rendered(text, arguments, self.saved, self.work, self.grads, sums)

    def _unpack_graph(self) -> None:
        text, graph = self.text, self.text.argument("graph")
        text.line("program = tl.program_id(0)")
        for place, count in enumerate(COUNTS):
            text.line(f"{count} = tl.load({graph} + {place})")
        start = f"{graph} + {len(COUNTS)}"
        for array, length in (ARRAYS | {"walk_start": "walks + 1", "tiles": ""}).items():
            text.line(f"{array} = {start}")
            start = f"{array} + {length}"

    def _tile(self, stage: int, phases: list[Phase], first: str, end: str) -> None:
        nodes = self._rows(stage, Rows.NODE, first, end)
        for phase in phases:
            for loop in phase:
                if loop[0].rows == Rows.NODE:
                    self._loop(loop, nodes)
            if on_edges := [loop for loop in phase if loop[0].rows == Rows.EDGE]:
                with self._each_edge(stage, first, end) as edges:
                    for loop in on_edges:
                        self._loop(loop, edges)
            self.text.line("tl.debug_barrier()")

    def _rows(self, stage: int, rows: Rows, first: str, end: str) -> At:
        numbers = f"tl.arange(0, {TILE})[:, None].to(tl.int64) + {first}"
        index = self.text.let(numbers, rows.name.lower())
        return At(stage, rows, index, self.text.let(f"{index} < {end}", "exists"))

    @contextmanager
    def _each_edge(self, stage: int, first: str, end: str) -> Iterator[At]:
        """A loop over the edges into the nodes of a tile, of which there may be any number."""
        start, stop = (self.text.let(f"tl.load(in_start + {node})") for node in (first, end))
        with self.text.loop(start, stop, TILE) as edge:
            yield self._rows(stage, Rows.EDGE, edge, stop)

    def _loop(self, loop: Loop, at: At) -> None:
        size, has_product = loop[0].size, any(value.op == "product" for value in loop)
        width = power_of_two(size, 16 if has_product else 1)
        with self.text.loop(0, size, width) as first:
            patch = Patch(self.operands, self.precision, at, first, width, size)
            for value in loop:
                if value.op == "store":
                    variable = patch.read(value.args[0])
                    for row in self._targets(value.detail.target, at):
                        patch.store(row, variable, value.detail.start)
                    continue
                variable = patch.compute(value)
                if value in self.work or value in self.saved:
                    patch.store(self.operands.in_buffer(value, at.numbers), variable)

    def _targets(self, target: int | Source, at: At) -> list[str]:
        """A pointer to each row that a store writes."""
        operands = self.operands
        key: Hashable = "to_add", at.stage, target
        if isinstance(target, Source):
            if key in self.work:
                return [operands.in_buffer(key, at.numbers)]
            return [operands.in_buffer(target, operands.in_callers_order(target.access, at))]
        if not self.is_forward:
            return [operands.in_buffer(("to_child", target), at.numbers)]
        # The caller may change its copy in place, and the backward pass reads the other.
        place = f"{operands.in_callers_order('node', at)} * {self.program.sizes[target]}"
        output = self.text.let(f"{self.text.argument('output', target)} + {place}", "row")
        return [operands.in_buffer(("state", target), at.numbers), output]
