"""Refuses what torch would compute in another type than the layer's.

A program holds every value in the layer's type, booleans and integers too. That is exact for
integers up to ``LARGEST_INTEGER``. Those of the call's rows, its *ids*, may be larger, so what is
computed from ids alone is left to torch (see ``indexing``).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.program.language import Unsupported
from gtree.compiler.trace.formulas import LOGIC
from gtree.compiler.trace.indexing import ids_of
from gtree.compiler.trace.shadow import Shadow, columns_in

LARGEST_INTEGER = (1 << 24) - 1
TOO_LARGE = f"uses an integer above {LARGEST_INTEGER:,}, which float32 would round"

_ON_BOOLEANS = {"mul", "sum", "cumsum", "where", "masked_fill"}
"""From booleans, these give a boolean or a count."""


def check(shadow: Shadow, name: str, operands: list[Any], out: Tensor) -> None:
    """Raise ``Unsupported`` unless an operation gives the same in the layer's type."""
    own, dtype = shadow.builder.dtype, out.dtype
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if name in (*LOGIC, "any", "all") and dtype == torch.bool:
        is_pair = name in LOGIC and len(operands) == 2
        dtype = torch.result_type(*operands) if is_pair else tensors[0].dtype
        # Rounding keeps the order of a large integer and a small one, but not of two large ones.
        is_exact = not dtype.is_floating_point and sum(_has_ids(shadow, t) for t in tensors) < 2
        for number in operands[1:] if is_exact and is_pair else ():
            if not isinstance(number, Tensor):
                filler(number, torch.long)
    elif name in ("clamp", "clamp_min", "clamp_max"):
        is_exact = dtype == torch.long and not any(_has_ids(shadow, t) for t in tensors)
    else:
        is_counted = dtype in (torch.bool, torch.long) and name in _ON_BOOLEANS
        is_exact = is_counted and all(t.dtype == torch.bool for t in operands[:1] + tensors)
    if dtype != own and not is_exact:
        raise Unsupported(f"computes in {dtype}, though x is {own}")


def check_conversion(shadow: Shadow, sample: Tensor, dtype: torch.dtype) -> None:
    """Raise ``Unsupported`` if converting a sample would change a number that the program holds."""
    if dtype in (sample.dtype, shadow.builder.dtype, torch.float64) or sample.dtype == torch.bool:
        return
    if dtype != torch.float32 or sample.is_floating_point() or _has_ids(shadow, sample):
        raise Unsupported(f"converts {sample.dtype} to {dtype}")


def filler(number: Any, dtype: torch.dtype) -> float:
    """The number that a tensor of this type holds when it is filled with ``number``."""
    found = torch.tensor(number, dtype=dtype, device="cpu").item()
    if not dtype.is_floating_point and abs(found) > LARGEST_INTEGER:
        raise Unsupported(TOO_LARGE)
    return found


def _has_ids(shadow: Shadow, sample: Tensor) -> bool:
    """Whether some of its elements may be large integers."""
    columns = () if sample.dtype == torch.bool else np.unique(columns_in(shadow.read(sample)))
    return any(ids_of(shadow.builder.owner(column)) for column in columns)
