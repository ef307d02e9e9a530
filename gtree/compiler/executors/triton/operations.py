"""Renders the operations of the language, for one tile and one block of columns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate

from gtree.compiler.executors.triton.operands import At, Columns, Operands, full, power_of_two
from gtree.compiler.executors.triton.tiles import TILE
from gtree.compiler.program.language import Block, Ref, Rows, Value

_CDF = "(0.5 * (1.0 + libdevice.erf({x} * 0.7071067811865476)))"
_PDF = "(libdevice.exp(-0.5 * {x} * {x}) * 0.3989422804014327)"
_FUNCTIONS = {
    "detach": "{0}",
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "tl.div_rn({0}, {1})",
    "sqrt": "tl.sqrt_rn({0})",
    "pow": "libdevice.pow({0}, {1})",
    "less": "({0} < {1}).to(tl.float32)",
    "at_most": "({0} <= {1}).to(tl.float32)",
    "equal": "({0} == {1}).to(tl.float32)",
    "where": "tl.where({0} != 0, {1}, {2})",
    "maximum": "tl.where(({1} > {0}) | ({1} != {1}), {1}, {0})",
    "sigmoid": "tl.div_rn(1.0, 1.0 + libdevice.exp(-{0}))",
    "relu": "tl.where({0} < 0, 0.0, {0})",
    "gelu": "{0} * " + _CDF.format(x="{0}"),
    "sigmoid_slope": "{0} * (1.0 - {1}) * {1}",
    "tanh_slope": "{0} * (1.0 - {1} * {1})",
    "relu_slope": "tl.where({1} <= 0, 0.0, {0})",
    "gelu_slope": f"{{0}} * ({_CDF} + {{x}} * {_PDF})".replace("{x}", "{1}"),
}
"""Any other elementwise operation is libdevice's function of its name, which torch calls too.

Triton's own ``/``, ``sqrt`` and ``exp`` are approximations, and its ``maximum`` drops NaN.
"""

_MINUS_INFINITY = 'float("-inf")'
DEPTH = 32
"""How many terms of a product's sums are added in one step."""


def dot(left: str, right: str, total: str, precision: str) -> str:
    """``precision`` is ``"ieee"``, ``"tf32"``, or the name of a type of 16 bits."""
    if precision in ("ieee", "tf32"):
        return f'tl.dot({left}, {right}, {total}, input_precision="{precision}")'
    return f"tl.dot(cast({left}, tl.{precision}), cast({right}, tl.{precision}), {total})"


class Patch:
    """Some rows, and the ``width`` columns from ``first`` on, of values that are ``size`` wide.

    Attributes:
        registers: The variable of each value that has been computed for this block.
    """

    def __init__(
        self, operands: Operands, precision: str, at: At, first: str, width: int, size: int
    ) -> None:
        self.operands, self.text, self.precision = operands, operands.text, precision
        self.at, self.first, self.width, self.size = at, first, width, size
        self.columns = operands.columns(f"{first} + tl.arange(0, {width})[None, :]", size)
        self.registers: dict[Value, str] = {}

    def compute(self, value: Value) -> str:
        """Return the variable that holds the value."""
        render = {
            "product": self._product,
            "chosen_product": self._chosen_product,
            "across": self._within_rows,
            "fold": self._within_rows,
            "gather": self._gather,
            "slots": self._slots,
            "pick": self._pick,
            "join": self._join,
            "seed": self._seed,
        }.get(value.op, self._elementwise)
        self.registers[value] = self.text.let(render(value), value.op)
        return self.registers[value]

    def read(self, ref: Ref) -> str:
        return self.registers.get(ref.value) or self.operands.read(ref, self.at, self.columns)

    def store(self, row: str, variable: str, start: int = 0) -> None:
        column = f"({self.columns.numbers} + {start})" if start else self.columns.numbers
        mask = self.operands.mask(self.at, self.columns)
        self.text.line(f"tl.store({row} + {column}, {variable}, {mask})")

    def _elementwise(self, value: Value) -> str:
        formula = _FUNCTIONS.get(value.op, f"libdevice.{value.op}({{0}})")
        return formula.format(*map(self.read, value.args))

    def _zeros(self) -> str:
        return self.text.variable(full("0.0", TILE, self.width), "total")

    def _product(self, value: Value) -> str:
        operands, (left, *addend), block = self.operands, value.args, value.detail
        total, step = self._zeros(), power_of_two(block.depth, 16, DEPTH)
        operands.prefetch(left, self.at)
        with self.text.loop(0, block.depth, step) as k:
            across = operands.columns(f"{k} + tl.arange(0, {step})[None, :]", block.depth)
            down = operands.columns(f"{k} + tl.arange(0, {step})[:, None]", block.depth)
            place = _place(block, down.numbers, self.columns.numbers)
            mask = f"{down.exists} & {self.columns.exists}"
            weight = self.text.let(
                f"tl.load({operands.tensor(block.source)} + {place}, {mask}, 0).to(tl.float32)"
            )
            rows = operands.read(left, self.at, across)
            self.text.line(f"{total} = {dot(rows, weight, total, self.precision)}")
        return " + ".join([total, *map(self.read, addend)])

    def _chosen_product(self, value: Value) -> str:
        """Each row has another matrix, so this is a sum of elementwise products."""
        operands, (left, *addend), block = self.operands, value.args, value.detail
        index, at = operands.chosen(block.source, self.at)
        matrix = f"{operands.tensor(block.source)} + {index} * {block.source.view[1]}"
        matrix = self.text.let(matrix, "row")
        operands.prefetch(left, at)

        def term(column: str, k: str, exists: str) -> str:
            columns = Columns(k, exists)
            weight = (
                f"tl.load({matrix} + {_place(block, k, column)}, {operands.mask(at, columns)}, 0)"
            )
            return f"{operands.read(left, at, columns)} * {weight}.to(tl.float32)"

        return " + ".join([self._reduce("sum", block.depth, term), *map(self.read, addend)])

    def _within_rows(self, value: Value) -> str:
        (ref,), is_across = value.args, value.op == "across"
        self.operands.prefetch(ref, self.at)

        def term(column: str, k: str, exists: str) -> str:
            group, element = (column, k) if is_across else (k, column)
            place = self.text.let(f"{group} * {ref.width} + {element}", "c")
            return self.operands.read(ref, self.at, Columns(place, exists))

        return self._reduce(value.detail, ref.width if is_across else ref.groups, term)

    def _reduce(self, how: str, length: int, term: Callable[[str, str, str], str]) -> str:
        """The sum or maximum of ``term(column, k, whether both exist)`` for k below ``length``.

        Several k of a column lie side by side, and are combined at the end.
        """
        text, step = self.text, power_of_two(length, 1, max(128 // self.width, 1))
        lanes = text.let(f"tl.arange(0, {self.width * step})[None, :]", "c")
        column = self.operands.columns(f"{self.first} + {lanes} // {step}", self.size)
        start = "0.0" if how == "sum" else _MINUS_INFINITY
        total = text.variable(full(start, TILE, self.width * step), "total")
        with text.loop(0, length, step) as first:
            k = self.operands.columns(f"{first} + {lanes} % {step}", length)
            exists = text.let(f"{column.exists} & {k.exists}", "inside")
            self._combine(how, total, text.let(term(column.numbers, k.numbers, exists)), exists)
        if step == 1:
            return total
        parts = text.let(f"tl.reshape({total}, ({TILE}, {self.width}, {step}))")
        if how == "sum":
            return f"tl.sum({parts}, 2)"
        is_nan = text.let(f"{parts} != {parts}")
        top = f"tl.max(tl.where({is_nan}, {_MINUS_INFINITY}, {parts}), 2)"
        return f"{top} + tl.sum(tl.where({is_nan}, {parts}, 0.0), 2)"

    def _combine(self, how: str, total: str, term: str, exists: str) -> None:
        if how == "sum":
            self.text.line(f"{total} += {term}")
        else:
            wins = f"{exists} & (({term} > {total}) | ({term} != {term}))"
            self.text.line(f"{total} = tl.where({wins}, {term}, {total})")

    def _degree(self, starts: str) -> tuple[str, str]:
        """The first entry and the number of entries that each node has in a list of edges."""
        first = self.operands.look_up(starts, self.at)
        end = self.operands.look_up(f"{starts} + 1", self.at)
        return first, self.text.let(f"{end} - {first}", "degree")

    @contextmanager
    def _each_edge(self, starts: str) -> Iterator[At]:
        """A loop over the first edge of each node, then the second, and so on."""
        first, degree = self._degree(starts)
        with self.text.loop(0, self.text.let(f"tl.max({degree})", "most")) as k:
            index, exists = (
                self.text.let(f"{first} + {k}", "edge"),
                self.text.let(f"{k} < {degree}"),
            )
            yield At(self.at.stage, Rows.EDGE, index, exists)

    def _gather(self, value: Value) -> str:
        how = value.detail
        start = "0.0" if how == "sum" else _MINUS_INFINITY
        total = self.text.variable(full(start, TILE, self.width), "total")
        with self._each_edge("in_start") as edge:
            term = self.operands.read(value.args[0], edge, self.columns)
            self._combine(how, total, term, edge.exists)
        if how == "sum":
            return total
        return f"tl.where({self._degree('in_start')[1]} > 0, {total}, 0.0)"

    def _slots(self, value: Value) -> str:
        let, (ref,), c, total = self.text.let, value.args, self.columns.numbers, self._zeros()
        slot, element = let(f"{c} // {ref.size}", "c"), let(f"{c} % {ref.size}", "c")
        with self._each_edge("in_start") as edge:
            chosen, edge = self.operands.checked(value.detail.ids, value.detail.arity, edge)
            columns = Columns(element, let(f"{chosen} == {slot}", "inside"))
            self.text.line(f"{total} += {self.operands.read(ref, edge, columns)}")
        return total

    def _pick(self, value: Value) -> str:
        chosen, at = self.operands.checked(value.detail.ids, value.detail.arity, self.at)
        place = self.text.let(f"{chosen} * {value.size} + {self.columns.numbers}", "c")
        return self.operands.read(value.args[0], at, Columns(place, self.columns.exists))

    def _join(self, value: Value) -> str:
        if len(value.args) == 1:
            return self.read(value.args[0])
        starts, joined = accumulate((ref.size for ref in value.args), initial=0), ""
        for ref, start in zip(value.args, starts, strict=False):
            columns = self.operands.columns(self.columns.numbers, ref.size, start)
            part = self.operands.read(ref, self.at, columns)
            joined = (
                self.text.let(f"tl.where({columns.exists}, {part}, {joined})") if start else part
            )
        return joined

    def _seed(self, value: Value) -> str:
        """The gradient that the caller gives for a state, plus what each parent has left."""
        operands, state, columns = self.operands, value.detail, self.columns
        row = f"{operands.in_callers_order('node', self.at)} * {value.size}"
        is_given = f"({self.text.argument('is_given', state)} != 0)"
        mask = f"{operands.mask(self.at, columns)} & {is_given}"
        upstream = self.text.argument("upstream", state)
        given = f"tl.load({upstream} + {row} + {columns.numbers}, {mask}, 0)"
        total = self.text.variable(f"{given}.to(tl.float32)", "total")
        if any(("to_child", state) in buffer for buffer in operands.buffers):
            with self._each_edge("out_start") as entry:
                row = operands.in_buffer(("to_child", state), operands.look_up("out_edge", entry))
                mask = operands.mask(entry, columns)
                self.text.line(f"{total} += tl.load({row} + {columns.numbers}, {mask}, 0)")
        return total


def stored_shape(block: Block) -> tuple[int, int]:
    """The rows and columns of the matrix of which this block is a part, as it lies in memory."""
    return block.source.matrix or block.source.view[:2]  # type: ignore[index]


def _place(block: Block, k: str, column: str) -> str:
    """The offset of an element of a block, within its matrix."""
    row, column = f"({k} + {block.top})", f"({column} + {block.left})"
    outer, inner = (column, row) if block.transposed else (row, column)
    return f"({outer} * {stored_shape(block)[1]} + {inner})"
