"""Lowers what takes an index: a sum by parent, a parent's row, a slot, and a row of a table."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.program.builder import ZERO, Builder
from gtree.compiler.program.language import Ids, Rows, Slots, Source, Unsupported, Value
from gtree.compiler.program.patterns import distinct
from gtree.compiler.program.terms import Term
from gtree.compiler.trace.shadow import Shadow, columns_in, common_rows, marks, rows_in
from gtree.graph.levels import Ints

_BY_PARENT = "indexes rows with something other than 'index', or a table with computed values"


def parent(builder: Builder, factor: int = 1, plus: Ids | None = None) -> Ints:
    """The column of ``index * factor + plus``."""
    return builder.columns("parent", Rows.EDGE, 1, (), (factor, plus))[0, ...]


def unusable(builder: Builder) -> Ints:
    """A column that no operation accepts."""
    return parent(builder, 0)


def own_row(builder: Builder) -> Ints:
    """The column of an edge's other end. A level has a child's row for each edge, in order."""
    return parent(builder, -1)


def ids_column(builder: Builder, ids: Ids) -> Ints:
    return builder.columns("source", ids.rows, 1, (), Source("ids", 0, ids))[0, ...]


def lower(shadow: Shadow, op: Any, name: str, given: dict[str, Any], out: Tensor) -> Ints | None:
    """The marks of the result, if this is such an operation."""
    first = next(iter(given.values()))
    if not out.is_floating_point() and (torch.Tag.pointwise in op.tags or name == "floor_divide"):
        return _on_ids(shadow, op, name, given)
    keeps_values = out.dtype in (shadow.builder.dtype, torch.float64)
    if name == "_to_copy" and not (keeps_values or first.is_floating_point()):
        return _on_ids(shadow, op, name, {"self": first, "dtype": out.dtype})
    if name == "embedding":
        return _embedding(shadow, given)
    if name in ("index_select", "gather"):
        return _select(shadow, first, given["dim"], given["index"], each=name == "gather")
    if name == "index" and len(given["indices"]) == 1:
        return _select(shadow, first, 0, given["indices"][0], each=False, wraps=True)
    if name == "index_add" and given["alpha"] == 1:
        return _scatter(shadow, first, given["dim"], given["index"], given["source"], "sum", True)
    if name in ("scatter_add", "scatter_reduce"):
        options = given.get("reduce", "sum"), given.get("include_self", True)
        return _scatter(shadow, first, given["dim"], given["index"], given["src"], *options)
    if name == "index_put" and given["accumulate"]:
        return _put(shadow, first, given["indices"], given["values"])
    return None


def ids_of(value: Value) -> Ids | None:
    """The integers of the call that this value holds, if it is such a one."""
    return value.detail.ids if value.op == "source" and value.detail.access == "ids" else None


def _on_ids(shadow: Shadow, op: Any, name: str, given: dict[str, Any]) -> Ints | None:
    """Arithmetic on integers of the call stays torch's, so it is exact and can be checked."""
    builder, names = shadow.builder, [k for k, v in given.items() if isinstance(v, Tensor)]
    marked = np.stack(np.broadcast_arrays(*(shadow.read(given[key]) for key in names)))
    tuples, place = distinct(columns_in(marked).reshape(len(names), -1).T)
    found = []
    for columns in tuples:
        values = [builder.owner(column) for column in columns]
        ids = [ids_of(value) for value in values]
        if any(value.op == "parent" for value in values):
            found.append(_on_parent(builder, name, given, values))
        elif all(ids) and name != "where":
            own = given | dict(zip(names, ids, strict=True))
            rows = max(value.rows for value in values)
            function = getattr(torch.ops.aten, name)  # Never in place.
            found.append(ids_column(builder, Ids(rows, function, (), tuple(own.items()))))
        else:
            return None
    return marks(np.array(found)[place].reshape(marked.shape[1:]), common_rows(marked, 0))


def _on_parent(builder: Builder, name: str, given: dict[str, Any], values: list[Value]) -> Ints:
    index, *rest = sorted(values, key=lambda value: value.op != "parent")
    factor, plus = index.detail
    if name == "_to_copy" and given["dtype"] in (torch.int64, torch.int32):
        return parent(builder, factor, plus)
    is_plain = factor > 0 and plus is None
    if name == "mul" and is_plain and type(given["other"]) is int and given["other"] > 0:
        return parent(builder, factor * given["other"])
    if name == "add" and is_plain and rest and given["alpha"] == 1 and ids_of(rest[0]):
        return parent(builder, factor, ids_of(rest[0]))
    raise Unsupported("uses 'index' as a number, but it counts the rows of one level")


def _index(shadow: Shadow, index: Tensor, dim: int) -> Value:
    """The one value that an index with a row for each edge holds throughout."""
    columns = shadow.one_row(np.moveaxis(shadow.read(index), dim, 0), Rows.EDGE)
    if np.ptp(columns):
        raise Unsupported(_BY_PARENT)
    return shadow.builder.owner(columns.flat[0])


def _select(
    shadow: Shadow, sample: Tensor, dim: int, index: Tensor, *, each: bool, wraps: bool = False
) -> Ints:
    """``each`` says that the index has the shape of the result, as that of ``gather`` has.
    ``wraps`` says that a negative index counts from the end.
    """
    if index.dtype not in (torch.int64, torch.int32):
        raise Unsupported("selects rows by a mask")
    found = None if each or dim % sample.dim() else _table(shadow, sample, index, wraps=wraps)
    if found is not None:
        return found
    value = _index(shadow, index, dim if each else 0)
    rows = Rows.EDGE if value.first == own_row(shadow.builder) else Rows.NODE
    columns = shadow.one_row(np.moveaxis(shadow.read(sample), dim, 0), rows)
    fits = index.movedim(dim, 0).shape[1:] == columns.shape if each else index.dim() == 1
    if (rows == Rows.NODE and value.first != parent(shadow.builder)) or not fits:
        raise Unsupported(_BY_PARENT)
    return np.moveaxis(marks(columns, shadow.rows(Rows.EDGE, sample.dim())), 0, dim)


def row_numbers(ids: Tensor, size: int) -> Tensor:
    """What a CPU's kernel can index with. A negative id has ``size`` added."""
    return (ids.add(ids < 0, alpha=size) if size else ids).long()


def _as_rows(ids: Ids, size: int = 0) -> Ids:
    return Ids(ids.rows, row_numbers, (ids, size))


def _table(shadow: Shadow, table: Tensor, index: Tensor, *, wraps: bool = False) -> Ints | None:
    found = (
        table.numel()
        and table[0].is_contiguous()
        and shadow.matrix(table.view(len(table), -1), "table")
    )
    if not found:
        return None
    (source, transposed), builder, marked = found, shadow.builder, shadow.read(index)
    once, place = np.unique(columns_in(marked), return_inverse=True)
    ids = [ids_of(builder.owner(column)) for column in once]
    if transposed or not all(ids):
        raise Unsupported(_BY_PARENT)
    size = table[0].numel()
    sources = [source._replace(ids=_as_rows(one, len(table) * wraps)) for one in ids if one]
    rows = [builder.columns("source", own.rows, size, (), own) for own in sources]
    picked = marks(np.stack(rows)[place.reshape(marked.shape)], rows_in(marked)[..., None])
    return picked.reshape(*marked.shape, *table.shape[1:])


def _embedding(shadow: Shadow, given: dict[str, Any]) -> Ints:
    found = _table(shadow, given["weight"], given["indices"])
    if found is None or given["sparse"] or given["scale_grad_by_freq"]:
        raise Unsupported("looks up an embedding whose gradient is sparse or scaled")
    if given["padding_idx"] < 0:
        return found
    row = Term(shadow.builder, columns_in(found))
    ids = Term(shadow.builder, columns_in(shadow.read(given["indices"]))[..., None])
    kept = ids.equals(given["padding_idx"]).where(row.apply("detach"), row)
    return marks(kept.columns, rows_in(found))


def _scatter(
    shadow: Shadow, into: Tensor, dim: int, index: Tensor, src: Tensor, how: str, with_own: bool
) -> Ints:
    builder, before = shadow.builder, np.moveaxis(shadow.read(into), dim, 0)
    if not src.numel():
        return shadow.read(into).copy()
    value = _index(shadow, index, dim if index.dim() > 1 else 0)
    sent = shadow.one_row(np.moveaxis(shadow.read(src), dim, 0), Rows.EDGE)
    fits = sent.shape == before.shape[1:] and (index.dim() == 1 or index.shape == src.shape)
    factor, plus = value.detail if value.op == "parent" else (0, None)
    if not fits or factor * shadow.counts[Rows.NODE] != len(before) or (factor > 1 and not plus):
        raise Unsupported(_BY_PARENT)
    own = shadow.one_row(before.reshape(-1, factor, *sent.shape), Rows.NODE)

    if how == "sum":
        total = _slots(builder, sent, plus, factor) if plus else builder.gather("sum", sent)
        total = total.reshape(own.shape)
        total = builder.map("add", own, total) if with_own or plus else total
    elif how in ("amax", "amin") and not (with_own or plus) and (own == ZERO).all():
        signed = Term(builder, sent) if how == "amax" else -Term(builder, sent)
        top = Term(builder, builder.gather("max", signed.columns)[None])
        total = (top if how == "amax" else -top).columns
    else:
        raise Unsupported(f"reduces by '{how}' in a way that has no fused form")
    if plus and not with_own:
        raise Unsupported(_BY_PARENT)
    found = marks(total, shadow.rows(Rows.NODE, total.ndim + 1))
    return np.moveaxis(found.reshape(before.shape), 0, dim)


def _slots(builder: Builder, sent: Ints, ids: Ids, arity: int) -> Ints:
    return builder.slots(sent, Slots(_as_rows(ids)._replace(rows=Rows.EDGE), arity))


def _put(shadow: Shadow, into: Tensor, indices: list[Any], src: Tensor) -> Ints:
    """``into.index_put((index, edge_rank), src, accumulate=True)``, or the same with no rank."""
    if any(index is None or index.dim() != 1 for index in indices) or len(indices) > 2:
        raise Unsupported(_BY_PARENT)
    src = src.expand(len(indices[0]), *into.shape[len(indices) :])
    if len(indices) == 1 or not src.numel():
        return _scatter(shadow, into, 0, indices[0], src, "sum", True)
    index, rank = (_index(shadow, index, 0) for index in indices)
    if index.detail != (1, None) or (ids := ids_of(rank)) is None:
        raise Unsupported(_BY_PARENT)
    own, sent = (
        shadow.one_row(shadow.read(into), Rows.NODE),
        shadow.one_row(shadow.read(src), Rows.EDGE),
    )
    placed = _slots(shadow.builder, sent, ids, len(own)).reshape(own.shape)
    return marks(shadow.builder.map("add", own, placed), shadow.rows(Rows.NODE, into.dim()))
