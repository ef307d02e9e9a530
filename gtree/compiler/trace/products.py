"""Lowers matrix products: with a weight, with a matrix that an id chooses, and within a row."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.program.builder import ZERO
from gtree.compiler.program.language import Block, Unsupported
from gtree.compiler.program.patterns import distinct
from gtree.compiler.trace.shadow import Shadow, columns_in, common_rows, marks, rows_in
from gtree.graph.levels import Ints

NAMES = {"mm", "addmm", "mv", "addmv", "bmm", "baddbmm", "_trilinear"}

_MOST_MULTIPLIED = 1 << 20
"""The most elements in a product that is not with a weight, over all rows of the sample."""


def lower(shadow: Shadow, name: str, given: dict[str, Any]) -> Ints:
    """The marks of the result of one of ``NAMES``."""
    if name == "_trilinear":
        return _bilinear(shadow, given)
    *added, left, right = (value for value in given.values() if isinstance(value, Tensor))
    if added and (given["alpha"], given["beta"]) != (1, 1):
        raise Unsupported(f"calls '{name}' with 'alpha' or 'beta'")
    addend = shadow.read(added[0]) if added else np.array(ZERO)
    if name.endswith("mv"):
        return _product(shadow, left, right[:, None], addend[..., None])[:, 0]
    if left.dim() == 2:
        return _product(shadow, left, right, addend)
    addends = np.broadcast_to(addend, (*left.shape[:2], right.size(2)))
    found = [_with_weight(shadow, *one) for one in zip(left, right, addends, strict=True)]
    if all(one is not None for one in found):
        return np.stack(found)  # type: ignore[arg-type]
    return _within_rows(shadow, shadow.read(left), shadow.read(right), addends)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> Tensor:
    """``scaled_dot_product_attention`` in ATen operations. With dropout, torch takes it apart."""
    q, k, v = (
        t.clone(memory_format=torch.contiguous_format).view(-1, *t.shape[2:])
        for t in (query, key, value)
    )
    scores = q.bmm(k.transpose(1, 2)).view(*query.shape[:3], -1)
    scores = scores * (q.size(2) ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores + scores.new_full(scores.shape[2:], -math.inf).triu(1)
    if attn_mask is not None:
        scores = scores + attn_mask
    weights = torch.ops.aten._safe_softmax.default(scores, -1)
    return weights.view(-1, *scores.shape[2:]).bmm(v).view(*query.shape[:3], -1)


def _product(shadow: Shadow, left: Tensor, right: Tensor, addend: Ints) -> Ints:
    addend = np.broadcast_to(addend, (len(left), right.size(1)))
    found = _with_weight(shadow, left, right, addend)
    if found is None:
        return _within_rows(shadow, shadow.read(left), shadow.read(right), addend)
    return found


def _bilinear(shadow: Shadow, given: dict[str, Any]) -> Ints:
    """``torch.nn.Bilinear``: the second input times the weight, and that times the first."""
    first, weight, second, *axes, _ = given.values()
    if axes != [[1, 3], [0], [1, 2], [2, 3]] or not weight.is_contiguous():
        raise Unsupported("calls '_trilinear', which has no fused form")
    halfway = _product(shadow, second, weight.flatten(0, 1).t(), np.array(ZERO))
    matrices = halfway.reshape(len(first), *weight.shape[:2])
    return _within_rows(shadow, matrices, shadow.read(first)[..., None], np.array(ZERO))[..., 0]


def _with_weight(shadow: Shadow, left: Tensor, right: Tensor, addend: Ints) -> Ints | None:
    """``addend + left @ right``, if one of the two is a weight or a matrix of a table."""
    if block := _block(shadow, right):
        row = shadow.read(right)[0, 0] if block.source.matrix else ZERO
        both = np.concatenate([shadow.read(left), addend], axis=1)
        rows = common_rows(np.pad(both, ((0, 0), (0, 1)), constant_values=row), 1)
        (lists, place), depth = distinct(columns_in(both)), len(right)
        found = [shadow.builder.product(own[:depth], block, own[depth:]) for own in lists]
        return marks(np.stack(found)[place], rows[:, None])
    if _block(shadow, left):
        transposed = _with_weight(shadow, right.t(), left.t(), addend.T)
        return None if transposed is None else transposed.T
    return None


def _block(shadow: Shadow, sample: Tensor) -> Block | None:
    if weight := shadow.matrix(sample, "weight"):
        return Block(*weight, 0, 0, *sample.shape)
    if min(sample.shape) < 2:
        return None
    marked = shadow.read(sample)
    value = shadow.builder.owner(columns_in(marked[0, 0]))
    if value.op != "source" or value.detail.access != "table" or np.ptp(rows_in(marked)):
        return None
    for transposed, stored in ((False, marked), (True, marked.T)):
        places = columns_in(stored) - value.first
        (height, width), pitch = places.shape, int(places[1, 0] - places[0, 0])
        if pitch < width or value.size % pitch or places[-1, -1] >= value.size:
            continue
        top, left = divmod(int(places[0, 0]), pitch)
        regular = places[0, 0] + np.arange(height)[:, None] * pitch + np.arange(width)
        if left + width <= pitch and np.array_equal(places, regular):
            source = value.detail._replace(access="matrices", matrix=(value.size // pitch, pitch))
            block = Block(source, False, top, left, height, width)
            return block.T if transposed else block
    return None


def _within_rows(shadow: Shadow, left: Ints, right: Ints, addend: Ints) -> Ints:
    """A product of matrices that both differ from row to row, as a sum of elementwise ones."""
    if left.size * right.shape[-1] > _MOST_MULTIPLIED:
        raise Unsupported("multiplies large matrices that differ from row to row")
    builder = shadow.builder
    factors = np.stack(
        np.broadcast_arrays(left[..., None, :], right.swapaxes(-1, -2)[..., None, :, :])
    )
    total = builder.reduce("sum", builder.map("mul", *columns_in(factors)))
    rows = common_rows(marks(0, common_rows(factors, 0)), -1)
    rows = common_rows(np.stack(np.broadcast_arrays(marks(0, rows), addend)), 0)
    return marks(builder.map("add", total, columns_in(addend)), rows)
