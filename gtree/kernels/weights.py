"""The parameters that the fused sweeps take."""

from typing import NamedTuple

from torch import Tensor


class LSTMWeights(NamedTuple):
    """Tai et al.'s parameters, for hidden size d and A child slots (1 for Child-Sum)."""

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
        d = len(self.b_f)
        inputs, below = [(3 * d, in_channels), (d, in_channels)], arity * d
        return [*inputs, (3 * d, below), (below, below), (3 * d,), (d,)]


class TRNNWeights(NamedTuple):
    """The parameters of the plain recursive net."""

    W: Tensor
    """``[d, A d]``"""
    b: Tensor
    """``[d]``"""

    def shapes(self, in_channels: int, arity: int) -> list[tuple[int, ...]]:
        return [(in_channels, arity * in_channels), (in_channels,)]


def check_weights(weights: LSTMWeights | TRNNWeights, x: Tensor, arity: int) -> None:
    """Compiled code checks no bounds, so it must never see a weight that does not fit."""
    for name, weight, shape in zip(
        weights._fields, weights, weights.shapes(x.size(1), arity), strict=True
    ):
        if weight is None or (weight.shape, weight.dtype, weight.device) == (
            shape,
            x.dtype,
            x.device,
        ):
            continue
        raise ValueError(
            f"For this x, {name} must be {x.dtype} of shape {list(shape)} on {x.device}; it is "
            f"{weight.dtype} of shape {list(weight.shape)} on {weight.device}. "
            "Convert the layer or x with .to()."
        )
