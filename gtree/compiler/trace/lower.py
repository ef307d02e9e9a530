"""Lowers the ATen operations into which torch breaks a cell, as it runs on samples."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.private_torch import TorchDispatchMode, arguments_of, name_of, tree_map_only
from gtree.compiler.program.language import Source, Unsupported
from gtree.compiler.program.terms import Term
from gtree.compiler.trace import dtypes, formulas, indexing, products, reductions
from gtree.compiler.trace.shadow import (
    MIXES_ROWS,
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
_ELEMENTWISE = formulas.ARITHMETIC | formulas.LOGIC
_ALONG = {*reductions.REDUCING, *reductions.SAME_LENGTH}
_NORMS = {"native_layer_norm", "native_group_norm", "native_batch_norm"}
_ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
_COMPUTED = {*_ELEMENTWISE, *_ALONG, *_NORMS, *products.NAMES, _ATTENTION, "constant_pad_nd", "glu"}
_BY_PLACE = {"index", "index_select", "index_put"}


class Lowering(TorchDispatchMode):
    """While this is entered, each operation on samples also gives its result a shadow.

    Attributes:
        masks: The rows, the size and the chance of a one, for each dropout mask in turn.
    """

    def __init__(self, shadow: Shadow) -> None:
        super().__init__()
        self.shadow, self.builder = shadow, shadow.builder
        self.masks: list[tuple[Any, int, float]] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        full_name, given = name_of(op), arguments_of(op, args, kwargs or {})
        name = full_name.rstrip("_")
        if name == "bernoulli" and full_name != name and not isinstance(given["p"], Tensor):
            self.shadow.write(args[0], self._mask(self.shadow.read(args[0]), given["p"]))
            return args[0]
        if torch.Tag.nondeterministic_seeded in op.tags and name != _ATTENTION:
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
                return self._convert(fill, out)
            number = self.builder.constant(dtypes.filler(fill, out.dtype))
            return marks(number, rows_in(read(operands[0])) if name.endswith("_like") else 0)
        if name in _MOVES or (name == "constant_pad_nd" and not given["value"]):
            return self._move(op, given)
        if name in _BY_PLACE and self._has_fixed_places(given):
            return self._move(op, given)
        if (found := indexing.lower(self.shadow, op, name, given, out)) is not None:
            return found
        if name in ("_to_copy", "copy"):
            return self._convert(operands[name == "copy"], out)
        if name not in _COMPUTED:
            raise Unsupported(f"calls '{name}', which has no fused form")
        dtypes.check(self.shadow, name, operands, out)
        return self._compute(op, name, given, out)

    def _compute(self, op: Any, name: str, given: dict[str, Any], out: Tensor) -> Ints:
        read, operands = self.shadow.read, list(given.values())
        if name == "glu":
            return self._map(formulas.glu, *np.split(read(operands[0]), 2, given["dim"]))
        if name == "constant_pad_nd":
            filler = int(self.builder.constant(given["value"]))
            return op(torch.from_numpy(read(operands[0]).copy()), given["pad"], filler).numpy()
        if name in products.NAMES:
            return products.lower(self.shadow, name, given)
        if name == _ATTENTION:
            with self:
                attended = products.attention(**given)
            return read(attended).copy()
        if name in _NORMS:
            return self._normalise(name, given)
        if name in _ALONG:
            return self._along(name, given, out)
        return self._map(_ELEMENTWISE[name], *operands)

    def _move(self, op: Any, given: dict[str, Any]) -> Ints:
        """An operation that only moves elements does the same to their marks."""

        def marks_of(sample: Tensor) -> Tensor:
            return torch.from_numpy(self.shadow.read(sample).copy())

        moved = (
            value if key in ("index", "indices") else tree_map_only(Tensor, marks_of, value)
            for key, value in given.items()
            if key != "memory_format"
        )
        return op(*moved).numpy()

    def _has_fixed_places(self, given: dict[str, Any]) -> bool:
        """Whether the indices are written in the cell, as in ``h[:, [2, 0]]``."""
        indices = [one for one in given.get("indices") or [given["index"]] if one is not None]
        return not (given.get("accumulate") or any(map(self.shadow.knows, indices)))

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
        if out.dtype == torch.bool and sample.dtype != torch.bool:
            dtypes.check(self.shadow, "ne", [sample, 0], out)
            return self._map(lambda x: 1 - x.equals(0), sample)
        dtypes.check_conversion(self.shadow, sample, out.dtype)
        return self.shadow.read(sample).copy()

    def _along(self, name: str, given: dict[str, Any], out: Tensor) -> Ints:
        marked, dims = self.shadow.read(given["self"]), given.get("dim")
        dims = [dims] if isinstance(dims, int) else dims or range(marked.ndim)
        moved = np.moveaxis(marked, dims, range(-len(dims), 0))
        lists = moved.reshape(*moved.shape[: marked.ndim - len(dims)], -1)
        rows, term = common_rows(lists, -1)[..., None], self._term(lists)
        if name in reductions.SAME_LENGTH:
            return np.moveaxis(marks(reductions.SAME_LENGTH[name](term).columns, rows), -1, dims[0])
        return marks(reductions.REDUCING[name](term, given).columns, rows).reshape(out.shape)

    def _normalise(self, name: str, given: dict[str, Any]) -> Ints:
        x, eps = given["input"], given["eps"]

        def spread(key: str, default: float) -> Any:
            """Only ``LayerNorm`` has its weights on the last axes, and not on the second."""
            if given[key] is None:
                return default
            marked = self.shadow.read(given[key])
            return marked if "layer" in name else marked.reshape(-1, *[1] * (x.dim() - 2))

        if name != "native_batch_norm":
            shape = given.get("normalized_shape") or [given["C"] // given["group"], given["HxW"]]
            lists = self.shadow.read(x).reshape(-1, math.prod(shape))
            rows = common_rows(lists, -1)[:, None]
            normal = marks(reductions.normaliser(eps)(self._term(lists)).columns, rows)
        elif given["training"]:
            raise Unsupported(MIXES_ROWS)
        else:
            normal = self._map(
                lambda x, mean, variance: (x - mean) * (1 / (variance + eps).apply("sqrt")),
                *(x, spread("running_mean", 0), spread("running_var", 1)),
            )
        affine = normal.reshape(x.shape), spread("weight", 1), spread("bias", 0)
        return self._map(lambda x, gain, bias: x * gain + bias, *affine)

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
