"""Lowers the ATen operations into which torch breaks a cell, as it runs on samples."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.private_torch import TorchDispatchMode, arguments_of, name_of, tree_map_only
from gtree.compiler.program.builder import ZERO
from gtree.compiler.program.language import Block, Source, Unsupported
from gtree.compiler.trace import formulas, indexing
from gtree.compiler.trace.formulas import Term
from gtree.compiler.trace.patterns import distinct
from gtree.compiler.trace.shadow import (
    Shadow,
    columns_in,
    common_rows,
    marks,
    rows_in,
)
from gtree.graph.levels import Ints

_MOVES = {"cat", "stack", "flip", "roll", "repeat", "clone", "diag_embed", "tril", "triu"}
_FILLS = {"zero": 0, "zeros": 0, "empty": 0, "empty_strided": 0, "ones": 1}
_FILLS_WITH = {"full": "fill_value", "scalar_tensor": "s", "fill": "value"}
_ELEMENTWISE = formulas.ARITHMETIC | formulas.LOGIC | formulas.CHOICES
_ALONG: dict[str, Any] = {
    "sum": lambda x, _: x.reduce("sum"),
    "mean": lambda x, _: formulas.mean(x),
    "amax": lambda x, _: x.reduce("max"),
    "amin": lambda x, _: -(-x).reduce("max"),
    "max": lambda x, _: formulas.first_maximum(x),
    "min": lambda x, _: -formulas.first_maximum(-x),
    "var": lambda x, given: formulas.variance(x, _correction(given)),
    "std": lambda x, given: formulas.root(formulas.variance(x, _correction(given))),
    "linalg_vector_norm": lambda x, given: formulas.norm(x, given["ord"]),
    "logsumexp": lambda x, _: formulas.log_sum_exp(x),
    "_softmax": lambda x, _: formulas.softmax(x),
    "_log_softmax": lambda x, _: x - formulas.log_sum_exp(x),
}
_PRODUCTS = {"mm", "addmm", "mv", "addmv", "bmm"}
_MOST_MULTIPLIED = 1 << 20
"""The most elements in a product that is not with a weight, over all rows of the sample."""


class Lowering(TorchDispatchMode):
    """While this is entered, each operation on samples also gives its result a shadow.

    Attributes:
        masks: The rows, the size and the chance of a one, for each dropout mask in turn.
    """

    def __init__(self, shadow: Shadow, dtype: torch.dtype) -> None:
        super().__init__()
        self.shadow, self.builder, self.dtype = shadow, shadow.builder, dtype
        self.masks: list[tuple[Any, int, float]] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        full_name, given = name_of(op), arguments_of(op, args, kwargs or {})
        name = full_name.rstrip("_")
        if name == "bernoulli" and full_name != name and not isinstance(given["p"], Tensor):
            self.shadow.write(args[0], self._mask(self.shadow.read(args[0]), given["p"]))
            return args[0]
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise Unsupported("draws random numbers other than those of dropout")
        if torch.Tag.data_dependent_output in op.tags:
            raise Unsupported("reads the values in a tensor, as a branch on them does")

        result = op(*args, **kwargs or {})
        if name.endswith(("split", "split_with_sizes", "roll")):
            self._refuse_along_rows(args[0], given.get("dims") or [given.get("dim", 0)])
        is_view = op.is_view or torch.Tag.inplace_view in op.tags or name.startswith("unsafe_split")
        if name == "_unsafe_view" or (is_view and op is not torch.ops.aten.view.dtype):
            return result
        out, *others = result if isinstance(result, tuple) else (result,)
        if not isinstance(out, Tensor) or not out.is_cpu:
            raise Unsupported("moves a tensor to another device")
        self.shadow.write(out, self._rule(op, name, given, out) if out.numel() else marks(0, 0))
        for other in others:  # The positions of a maximum, or a norm's statistics.
            self.shadow.write(other, indexing.unusable(self.builder))
        return result

    def _rule(self, op: Any, name: str, given: dict[str, Any], out: Tensor) -> Ints:
        read, operands = self.shadow.read, list(given.values())
        bare = name.removeprefix("new_").removesuffix("_like")
        if bare in _FILLS or bare in _FILLS_WITH:
            fill = given[_FILLS_WITH[bare]] if bare in _FILLS_WITH else _FILLS[bare]
            if isinstance(fill, Tensor):
                return read(fill)
            number = self.builder.constant(torch.tensor(fill, dtype=out.dtype).item())
            return marks(number, rows_in(read(operands[0])) if name.endswith("_like") else 0)
        if name in _MOVES or (name == "constant_pad_nd" and not given["value"]):
            shadows = tree_map_only(Tensor, lambda t: torch.from_numpy(read(t).copy()), given)
            return op(*(value for key, value in shadows.items() if key != "memory_format")).numpy()
        if (found := indexing.lower(self.shadow, op, name, given, out)) is not None:
            return found
        if name == "glu":
            halves = np.split(read(operands[0]), 2, given["dim"])
            return self._map(lambda a, b: a * b.apply("sigmoid"), *halves)
        if name in ("_to_copy", "copy"):
            return self._convert(operands[name == "copy"], out)

        is_exact = out.dtype == self.dtype or (out.dtype == torch.bool and name in formulas.LOGIC)
        if name not in {*_ELEMENTWISE, *_ALONG, *_PRODUCTS, "native_layer_norm", "constant_pad_nd"}:
            raise Unsupported(f"calls '{name}', which has no fused form")
        if not is_exact:
            raise Unsupported(f"computes in {out.dtype}, though x is {self.dtype}")
        if name == "constant_pad_nd":
            filler = int(self.builder.constant(given["value"]))
            return op(torch.from_numpy(read(operands[0]).copy()), given["pad"], filler).numpy()
        if name in _PRODUCTS:
            return self._products(name, given)
        if name == "native_layer_norm":
            return self._layer_norm(*operands)
        if name in _ALONG and "other" not in given:
            return self._along(name, given, out)
        return self._map(_ELEMENTWISE[name], *operands)

    def _map(self, formula: Any, *operands: Any) -> Ints:
        """Operands are samples, marks, or plain Python values."""
        marked = [self.shadow.read(x) if isinstance(x, Tensor) else x for x in operands]
        arrays = np.broadcast_arrays(*(x for x in marked if isinstance(x, np.ndarray)))
        terms = [self._term(x) if isinstance(x, np.ndarray) else x for x in marked]
        rows = common_rows(np.stack(arrays), 0)
        return marks(formula(*terms).columns, rows)

    def _term(self, marked: Ints) -> Term:
        return Term(self.builder, columns_in(marked))

    def _convert(self, sample: Tensor, out: Tensor) -> Ints:
        is_wider = (
            out.dtype in (sample.dtype, self.dtype, torch.float64) or sample.dtype == torch.bool
        )
        if out.dtype == torch.bool and sample.dtype != torch.bool:
            return self._map(lambda x: 1 - x.equals(0), sample)
        if not (is_wider or (out.dtype == torch.float32 and not sample.is_floating_point())):
            raise Unsupported(f"converts {sample.dtype} to {out.dtype}")
        return self.shadow.read(sample).copy()

    def _along(self, name: str, given: dict[str, Any], out: Tensor) -> Ints:
        marked, dims = self.shadow.read(given["self"]), given.get("dim")
        dims = [dims] if isinstance(dims, int) else dims or range(marked.ndim)
        moved = np.moveaxis(marked, dims, range(-len(dims), 0))
        lists = moved.reshape(*moved.shape[: marked.ndim - len(dims)], -1)
        rows = common_rows(lists, -1)[..., None]
        found = marks(_ALONG[name](self._term(lists), given).columns, rows)
        return np.moveaxis(found, -1, dims[0]) if "softmax" in name else found.reshape(out.shape)

    def _layer_norm(self, x: Tensor, shape: list[int], gain: Any, bias: Any, eps: float) -> Ints:
        lists = self.shadow.read(x).reshape(-1, math.prod(shape))
        normal = formulas.normalised(self._term(lists), eps).columns
        marked = marks(normal, common_rows(lists, -1)[:, None]).reshape(x.shape)
        gain, bias = 1 if gain is None else gain, 0 if bias is None else bias
        return self._map(lambda x, gain, bias: x * gain + bias, marked, gain, bias)

    def _products(self, name: str, given: dict[str, Any]) -> Ints:
        operands = [value for value in given.values() if isinstance(value, Tensor)]
        left, right = operands[-2:]
        if name == "bmm":
            return self._batched(left, right)
        right = right[:, None] if name.endswith("mv") else right
        shape = len(left), right.size(1)
        addend = np.full(shape, ZERO)
        if len(operands) == 3:
            if (given["alpha"], given["beta"]) != (1, 1):
                raise Unsupported(f"calls '{name}' with 'alpha' or 'beta'")
            addend = self.shadow.read(operands[0])
            addend = np.broadcast_to(addend[..., None] if name == "addmv" else addend, shape)
        found = self._with_weight(left, right, addend)
        if found is None:
            found = self._map(lambda a, b: a + b, addend, self._batched(left[None], right[None])[0])
        return found[:, 0] if name.endswith("mv") else found

    def _with_weight(self, left: Tensor, right: Tensor, addend: Ints) -> Ints | None:
        """``addend + left @ right``, if one of the two is a weight."""
        if weight := self.shadow.matrix(right, "weight"):
            both = np.concatenate([self.shadow.read(left), addend], axis=1)
            rows, (lists, place) = common_rows(both, 1), distinct(columns_in(both))
            block, depth = Block(*weight, 0, 0, *right.shape), len(right)
            found = [self.builder.product(own[:depth], block, own[depth:]) for own in lists]
            return marks(np.stack(found)[place], rows[:, None])
        if self.shadow.matrix(left, "weight"):
            transposed = self._with_weight(right.t(), left.t(), addend.T)
            return None if transposed is None else transposed.T
        return None

    def _batched(self, left: Tensor, right: Tensor) -> Ints:
        zeros = np.full((left.size(1), right.size(2)), ZERO)
        found = [self._with_weight(a, b, zeros) for a, b in zip(left, right, strict=True)]
        if found[0] is not None:
            return np.stack(found)  # type: ignore[arg-type]
        if left.numel() * right.size(2) > _MOST_MULTIPLIED:
            raise Unsupported("multiplies large matrices that differ from row to row")
        terms = self._map(lambda a, b: a * b, left[:, :, None], right.mT[:, None])
        return marks(self.builder.reduce("sum", columns_in(terms)), common_rows(terms, -1))

    def _mask(self, marked: Ints, chance: float) -> Ints:
        if not marked.size:
            return marked
        kind = self.shadow.kind_of(marked)
        count = self.shadow.counts[kind]
        rows = None if marked.size % count else rows_in(marked).reshape(count, -1)
        if rows is None or ((rows != self.shadow.rows(kind, 2)) & (rows != 0)).any():
            raise Unsupported("applies dropout to a tensor that has no row for each node or edge")
        size = marked.size // count
        columns = self.builder.columns("source", kind, size, (), Source("mask", len(self.masks)))
        self.masks.append((kind, size, chance))
        return marks(columns, self.shadow.rows(kind, 2)).reshape(marked.shape)

    def _refuse_along_rows(self, sample: Tensor, dims: list[int]) -> None:
        """Parts larger than the sample would look as if the rows had stayed together."""
        for dim in dims:
            common_rows(self.shadow.read(sample), dim)


def _correction(given: dict[str, Any]) -> float:
    correction = given.get("correction", given.get("unbiased"))
    return 1 if correction is None else correction
