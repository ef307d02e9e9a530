"""The parameters that SURNN's numba kernel takes."""

from typing import NamedTuple

from torch import Tensor


class SURNNWeights(NamedTuple):
    W: Tensor
    b: Tensor
    D: Tensor
