"""The loop over levels, planned once as a list of torch calls.

On a small level, a call costs more than its arithmetic. So a value that outlives its level is
written straight into its *home*, a tensor with rows for all levels, and all views of such tensors
are cut into levels before the loop starts. What has no quick form here is left to a ``Frame``.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from itertools import accumulate, pairwise, repeat
from typing import Any

import torch
from torch import Tensor

from gtree.compiler.executors.torch.frames import Call, Frame, columns, function_of
from gtree.compiler.program.language import ELEMENTWISE, Ref, Rows, Slots, Store, Value
from gtree.graph import Schedule

_WRITING: dict[str, Callable[..., Tensor]] = {
    "add": lambda a, b, out: torch.add(a, b, out=out),
    "mul": lambda a, b, out: torch.mul(a, b, out=out),
    "sigmoid": lambda x, out: torch.sigmoid(x, out=out),
    "tanh": lambda x, out: torch.tanh(x.contiguous(), out=out),
    "sigmoid_slope": lambda g, y, out: torch.ops.aten.sigmoid_backward.grad_input(
        g, y, grad_input=out
    ),
    "tanh_slope": lambda g, y, out: torch.ops.aten.tanh_backward.grad_input(g, y, grad_input=out),
    "addcmul": lambda c, a, b, out: torch.addcmul(c, a, b, out=out),
    "addmm": lambda c, a, b, out: torch.addmm(c, a, b, out=out),
    "mm": lambda a, b, out: torch.mm(a, b, out=out),
    "rows": lambda x, index, out: torch.index_select(x, 0, index, out=out),
}
"""The commonest calls, in the form that writes to a given tensor."""


def split(tensor: Tensor, rows: Rows, schedule: Schedule) -> Sequence[Tensor]:
    """Cut a value of the inner nodes, or of the edges, into one for each level."""
    if rows == Rows.SHARED:
        return [tensor] * (schedule.num_levels - 1)
    sizes = schedule.level_nodes if rows == Rows.NODE else schedule.level_edges
    return tensor.split_with_sizes(sizes[1:])


def level_frames(call: Call) -> list[Frame]:
    """An empty frame for each level above the leaves."""
    schedule = call.job.schedule
    nodes, edges = (pairwise(accumulate(n)) for n in (schedule.level_nodes, schedule.level_edges))
    levels = zip(nodes, edges, split(schedule.parent_row, Rows.EDGE, schedule), strict=True)
    return [Frame(call, 1, slice(*n), slice(*e), parent) for n, e, parent in levels]


class _Run:
    """One run of a loop. ``carried`` has the states, or their gradients, of all nodes."""

    def __init__(self, inner: Frame, carried: Sequence[Tensor]) -> None:
        self.inner, self.carried, self.job = inner, carried, inner.call.job
        self.schedule = self.job.schedule

    def split(self, tensor: Tensor, rows: Rows) -> Sequence[Tensor]:
        return split(tensor, rows, self.schedule)


class Loop:
    """Each level has a list of *registers*. Some start with its part of a tensor of all levels.

    Args:
        values: What each level computes.
        stores: What it hands on: its states, or the gradients of its children's.
        kept: The values that are read after the loop.
    """

    def __init__(
        self, values: list[Value], stores: list[Store], kept: Collection[Value], *, backwards: bool
    ) -> None:
        self._backwards, self._own = backwards, {value for value in values if value.op != "seed"}
        self._inputs: list[Callable[[_Run], Any] | None] = []
        self._calls: list[tuple[Callable[..., Any], tuple[int, ...], int]] = []
        self._known: dict[Hashable, int] = {}
        self._homes: dict[Value, Callable[[_Run], Tensor]] = {}
        in_place = self._find_homes(values, stores, kept)
        self._merged = _merged_into_sums(values, stores, self._homes)
        for value in values:
            if value in self._own and value not in self._merged:
                self._compute(value)
        for store in stores:
            if store not in in_place:
                self._hand_on(store)

    def run(self, inner: Frame, carried: Sequence[Tensor]) -> None:
        """``inner`` has the values that the loop reads, and gains those that it keeps."""
        run = _Run(inner, carried)
        for value, home in self._homes.items():
            inner.values[value] = home(run)
        given = (repeat(None) if make is None else make(run) for make in self._inputs)
        levels = list(zip(*given, range(1, run.schedule.num_levels), strict=False))
        for level in reversed(levels) if self._backwards else levels:
            registers = list(level)
            for function, operands, result in self._calls:
                registers[result] = function(*[registers[i] for i in operands])

    def _find_homes(
        self, values: list[Value], stores: list[Store], kept: Collection[Value]
    ) -> set[Store]:
        """Return the stores that need no copy, since their value is computed in its place."""
        homes, in_place = self._homes, set()

        def is_free(ref: Ref, rows: Rows) -> bool:
            value = ref.value
            is_computed = value in self._own and not _is_added_up(value) and value.op != "join"
            return is_computed and ref.is_whole and value.rows == rows and value not in homes

        for store in () if self._backwards else stores:
            if is_free(store.ref, Rows.NODE):
                homes[store.ref.value] = partial(_in_states, store)
                in_place.add(store)
        for value in reversed(values):
            if value in self._own and (value in kept or _is_added_up(value)):
                homes.setdefault(value, partial(_new_home, value))
            if value.op == "join" and value in homes:
                starts = accumulate((ref.size for ref in value.args), initial=0)
                for ref, start in zip(value.args, starts, strict=False):
                    if is_free(ref, value.rows):
                        homes[ref.value] = partial(_in_join, value, start, ref.size)
                        self._known["in place", value, start] = -1
        return in_place

    def _input(self, key: Hashable, make: Callable[[_Run], Any]) -> int:
        """The register that starts with each level's item of ``make(run)``."""
        if key not in self._known:
            self._known[key] = len(self._inputs)
            self._inputs.append(make)
        return self._known[key]

    def _call(self, function: Callable[..., Any], *operands: int) -> int:
        self._calls.append((function, operands, len(self._inputs)))
        self._inputs.append(None)
        return len(self._inputs) - 1

    def _index(self, name: str) -> int:
        return self._input(name, lambda run: run.split(getattr(run.schedule, name), Rows.EDGE))

    def _read(self, ref: Ref, rows: Rows) -> int:
        """As :meth:`Frame.read`."""
        value, key = ref.value, (ref, rows)
        if key in self._known:
            return self._known[key]
        if value in self._own and value.rows != rows:
            found = self._call(_rows, self._read(ref, value.rows), self._index("parent_row"))
        elif value in self._own and value not in self._homes:
            found = self._call(partial(columns, ref=ref), self._known[value.whole, rows])
        elif value.op == "seed" and rows == Rows.EDGE:  # It changes while the loop runs.
            found = self._call(_rows, self._read(ref, Rows.NODE), self._index("parent_row"))
        else:
            own = rows if value.rows else Rows.SHARED
            return self._input(key, lambda run: run.split(run.inner.read(ref, rows), own))
        self._known[key] = found
        return found

    def _matrix(self, ref: Ref, rows: Rows) -> int:
        """As :meth:`Frame.matrix`."""
        if ref.groups == 1 and _is_full(ref):
            return self._read(ref, rows)
        return self._by_frame(lambda frame: frame.matrix(ref, rows), [ref])

    def _by_frame(self, function: Callable[[Frame], Tensor], refs: Sequence[Ref]) -> int:
        values = [ref.value for ref in refs]

        def call(frame: Frame, *tensors: Tensor) -> Tensor:
            frame.values = dict(zip(values, tensors, strict=True))
            found, frame.values = function(frame), {}
            return found

        operands = [self._read(value.whole, value.rows) for value in values]
        frames = self._input("frames", lambda run: level_frames(run.inner.call))
        return self._call(call, frames, *operands)

    def _compute(self, value: Value) -> None:
        if _is_added_up(value):
            return self._add_up(value)
        if value.op == "join" and value in self._homes:
            return self._fill(value)
        name, function, operands = self._call_for(value)
        groups, width = (1, value.size)
        if name in (*ELEMENTWISE, "addcmul"):
            groups, width = value.args[0].groups, value.args[0].width
        shaped = Ref(value, 0, groups, width * (groups > 1), width, int(width > 1))
        if value in self._homes and name in _WRITING:
            self._call(_WRITING[name], *operands, self._read(shaped, value.rows))
            return None
        found = self._call(function, *operands)
        if value in self._homes:
            self._call(Tensor.copy_, self._read(shaped, value.rows), found)
        else:
            self._known[shaped, value.rows] = found
            flat = self._call(partial(torch.flatten, start_dim=1), found) if groups > 1 else found
            self._known[value.whole, value.rows] = flat
        return None

    def _call_for(self, value: Value) -> tuple[str, Callable[..., Any], list[int]]:
        """The name of the call in ``_WRITING``, its function and its operands."""
        op, rows, args = value.op, value.rows, value.args
        if op == "add" and any(ref.value in self._merged for ref in args):
            term, addend = args if args[0].value in self._merged else args[::-1]
            if term.value.op == "product":
                return "addmm", torch.addmm, [self._read(addend, rows), *self._factors(term.value)]
            return (
                "addcmul",
                torch.addcmul,
                [self._read(r, rows) for r in (addend, *term.value.args)],
            )
        if op == "product" and args[1:]:
            return "addmm", torch.addmm, [self._read(args[1], rows), *self._factors(value)]
        if op == "product":
            return "mm", torch.mm, self._factors(value)
        if op == "state":
            states = self._input(value, lambda run: repeat(run.carried[value.detail]))
            return "rows", _rows, [states, self._index("child")]
        if op == "pick":
            slots = self._call(
                lambda x: x.reshape(-1, value.size), self._matrix(args[0], Rows.NODE)
            )
            return "rows", _rows, [slots, self._places(value.detail)]
        if op in ELEMENTWISE and any(map(_is_full, args)):
            return op, function_of(op), [self._read(ref, rows) for ref in args]
        return "", lambda found: found, [self._by_frame(lambda frame: frame.evaluate(value), args)]

    def _factors(self, product: Value) -> list[int]:
        block = product.detail
        weight = self._input(block, lambda run: repeat(run.inner.call.block(block)))
        return [self._matrix(product.args[0], product.rows), weight]

    def _places(self, slots: Slots) -> int:
        """For each edge, its slot among those of all the nodes of its level."""

        def make(run: _Run) -> Any:
            slot = run.job.ids(slots.ids, Rows.EDGE)
            return run.split(slot.add(run.schedule.parent_row, alpha=slots.arity), Rows.EDGE)

        return self._input(slots, make)

    def _add_up(self, value: Value) -> None:
        sent, arity = self._matrix(value.args[0], Rows.EDGE), value.size // value.args[0].size

        def make(run: _Run) -> Any:
            sizes = [arity * nodes for nodes in run.schedule.level_nodes[1:]]
            return run.inner.values[value].view(-1, value.size // arity).split_with_sizes(sizes)

        index = self._places(value.detail) if value.op == "slots" else self._index("parent_row")
        self._call(_add_rows, self._input(value, make), index, sent)

    def _fill(self, join: Value) -> None:
        starts = accumulate((ref.size for ref in join.args), initial=0)
        for ref, start in zip(join.args, starts, strict=False):
            if ("in place", join, start) not in self._known:
                part = self._read(Ref(join, start, 1, 0, ref.size, int(ref.size > 1)), join.rows)
                self._call(Tensor.copy_, part, self._matrix(ref, join.rows))

    def _hand_on(self, store: Store) -> None:
        state, start, ref = store
        if not self._backwards:
            place = self._input(store, lambda run: run.split(_in_states(store, run), Rows.NODE))
            self._call(Tensor.copy_, place, self._matrix(ref, Rows.NODE))
        elif ref.value.op != "constant" or ref.value.detail:
            end = start + ref.size
            seeds = self._input(store, lambda run: repeat(run.carried[state][:, start:end]))  # type: ignore[index]
            self._call(_add_rows, seeds, self._index("child"), self._matrix(ref, Rows.EDGE))


def _merged_into_sums(values: list[Value], stores: list[Store], homes: Any) -> set[Value]:
    """The products that only one sum reads. ``addmm`` or ``addcmul`` computes the two together."""
    readers = Counter(ref.value for value in values for ref in value.args)
    readers.update(store.ref.value for store in stores)
    own, merged = set(values), set()
    for value in values:
        for ref in value.args if value.op == "add" else ():
            term, is_plain = ref.value, ref.is_whole and ref.value.rows == value.rows
            is_product = (term.op, len(term.args)) == ("product", 1) or (
                term.op == "mul" and term.args[0].groups == 1 and any(map(_is_full, term.args))
            )
            if is_plain and is_product and readers[term] == 1 and term in own and term not in homes:
                merged.add(term)
                break
    return merged


def _is_full(ref: Ref) -> bool:
    """Whether reading it gives a tensor with no axis left to broadcast."""
    repeats = (ref.width > 1 and not ref.step) or (ref.groups > 1 and not ref.stride)
    return ref.value.rows != Rows.SHARED and not repeats


def _is_added_up(value: Value) -> bool:
    return value.op == "slots" or (value.op, value.detail) == ("gather", "sum")


def _new_home(value: Value, run: _Run) -> Tensor:
    make = run.job.like.new_zeros if _is_added_up(value) else run.job.like.new_empty
    return make(run.inner.counts[value.rows], value.size)


def _in_states(store: Store, run: _Run) -> Tensor:
    state = run.carried[store.target]  # type: ignore[index]
    return state[run.schedule.num_leaves :, store.start : store.start + store.ref.size]


def _in_join(join: Value, start: int, size: int, run: _Run) -> Tensor:
    return run.inner.values[join].narrow(1, start, size)


def _rows(tensor: Tensor, index: Tensor) -> Tensor:
    return tensor.index_select(0, index)


def _add_rows(total: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    return total.index_add_(0, index, rows)
