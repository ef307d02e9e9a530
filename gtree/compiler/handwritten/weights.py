"""The parameters that the fused sweeps take."""

from typing import NamedTuple

from torch import Tensor


class LSTMWeights(NamedTuple):
    """The parameters of a Tree-LSTM (Tai, Socher and Manning 2015).

    In the shapes, d is the hidden size and A the arity, which is 1 for Child-Sum. A name that
    ends in ``iou`` stacks the rows of the input gate, the output gate and the candidate u.
    """

    W_iou: Tensor
    """``[3d, in]``"""
    W_f: Tensor | None
    """``[d, in]``, or ``None`` if only leaves take input."""
    U_iou: Tensor
    """``[3d, A d]``"""
    U_f: Tensor
    """``[A d, A d]``"""
    b_iou: Tensor
    """``[3d]``"""
    b_f: Tensor
    """``[d]``"""

    def shapes(self, in_channels: int, arity: int) -> list[tuple[int, ...]]:
        d = self.b_f.numel()
        inputs, below = [(3 * d, in_channels), (d, in_channels)], arity * d
        return [*inputs, (3 * d, below), (below, below), (3 * d,), (d,)]


class TRNNWeights(NamedTuple):
    """The parameters of :class:`gtree.nn.TRNN`, for hidden size d and arity A."""

    W: Tensor
    """``[d, A d]``"""
    b: Tensor
    """``[d]``"""

    def shapes(self, in_channels: int, arity: int) -> list[tuple[int, ...]]:
        return [(in_channels, arity * in_channels), (in_channels,)]


class SURNNWeights(NamedTuple):
    """The parameters of :class:`gtree.nn.SURNN`, for hidden size d."""

    W: Tensor
    """``[d, 2d]``"""
    b: Tensor
    """``[d]``"""
    D: Tensor
    """``[pairs + 1, d, 2d + 1]``. Row 0 is for unknown pairs of categories; it gets no gradient."""

    def shapes(self, in_channels: int, arity: int) -> list[tuple[int, ...]]:
        d = in_channels
        return [(d, arity * d), (d,), (len(self.D), d, arity * d + 1)]


def check_weights(weights: LSTMWeights | TRNNWeights | SURNNWeights, x: Tensor, arity: int) -> None:
    """Compiled code checks no bounds, so it must never see a weight that does not fit."""
    shapes, dtype, device = weights.shapes(x.size(1), arity), x.dtype, x.device
    for name, w, shape in zip(weights._fields, weights, shapes, strict=True):
        if w is not None and (w.shape != shape or w.dtype != dtype or w.device != device):
            raise ValueError(
                f"For this x, {name} must be {dtype} of shape {list(shape)} on {device}; it is "
                f"{w.dtype} of shape {list(w.shape)} on {w.device}. "
                "Convert the layer or x with .to()."
            )
