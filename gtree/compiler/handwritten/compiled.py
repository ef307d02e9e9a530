"""The sweeps in numba and in Triton. Neither is imported before it is needed."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

from gtree.compiler.executors.sweep import Replay, sweep
from gtree.compiler.handwritten.weights import LSTMWeights, SURNNWeights, TRNNWeights, check_weights
from gtree.graph.jit import give_up, has_numba, warn_of_failure
from gtree.graph.links import Links

COMPILED = {"triton": "gtree.compiler.handwritten.gpu", "numba": "gtree.compiler.executors.cpu"}
"""The package of each backend's engines."""


def compiled_obstacle(backend: str, x: Tensor, kernel: str = "interpreter") -> str | None:
    """What keeps a compiled backend from serving ``x``, if anything. numba's kernel is loaded."""
    if type(x) not in (Tensor, torch.nn.Parameter):
        return f"x of the class {type(x).__name__}"
    if backend == "numba":
        if not x.is_cpu or x.dtype not in (torch.float32, torch.float64):
            return f"{x.dtype} on {x.device}"
        if has_numba() and _loads(kernel, x.dtype):
            return None
        warn_of_failure()
        return "an environment without numba"
    if x.dtype not in (torch.float32, torch.bfloat16, torch.float16):
        return f"{x.dtype} on {x.device}"
    return _triton_obstacle(x.device)


def leaves_cores_idle() -> bool:
    """Whether torch has several threads, of which numba's kernels can use only one."""
    return _engines("numba").leaves_cores_idle()


def lstm_sweep(
    backend: str,
    links: Links,
    x: Tensor,
    weights: LSTMWeights,
    *,
    mean: bool = False,
    keep: Tensor | None = None,
    replay: Replay | None = None,
) -> tuple[Tensor, ...]:
    """Run a Tree-LSTM in numba or Triton. Returns h and c, each ``[N, d]``.

    Args:
        backend: ``"numba"`` or ``"triton"``.
        links: The graph: from :meth:`gtree.Schedule.links` for a Child-Sum Tree-LSTM, or from
            :meth:`gtree.Schedule.ordered_links` for an N-ary one.
        x: ``[N, in]``, the input of each node.
        weights: The layer's parameters.
        mean: Average the children's h instead of summing them.
        keep: ``[N, d]``, the dropout mask of the candidate u.
        replay: Computes the same states from ``(x, weights)`` under ordinary autograd. Only second
            derivatives under Triton need it.
    """
    check_weights(weights, x, links.arity)
    _check_rows("x", x, len(links.order), x.size(1))
    if keep is not None:
        _check_rows("keep", keep, len(x), len(weights.b_f))
        keep = keep.to(x).contiguous()
    return sweep(_engines(backend).LSTM(links, mean, keep), x, weights, replay)


def trnn_sweep(
    backend: str,
    links: Links,
    leaves: Tensor,
    weights: TRNNWeights,
    *,
    replay: Replay | None = None,
) -> tuple[Tensor, ...]:
    """Run :class:`gtree.nn.TRNN` in numba or Triton. Returns ``(h,)``, with h of ``[N, d]``.

    Args:
        backend: ``"numba"`` or ``"triton"``.
        links: The graph, from :meth:`gtree.Schedule.ordered_links`.
        leaves: ``[leaves, d]``, the h of each leaf, in the schedule's order.
        weights: The layer's parameters.
        replay: Computes the same states from ``(leaves, weights)`` under ordinary autograd. Only
            second derivatives under Triton need it.
    """
    check_weights(weights, leaves, links.arity)
    _check_rows("leaves", leaves, links.num_leaves, len(weights.b))
    return sweep(_engines(backend).TRNN(links), leaves, weights, replay)


def surnn_sweep(
    slots: Tensor,
    rows: Tensor,
    leaves: Tensor,
    weights: SURNNWeights,
    *,
    replay: Replay | None = None,
) -> tuple[Tensor, ...]:
    """Run :class:`gtree.nn.SURNN` in numba. Returns ``(h,)``, with h of ``[N, d]``.

    The rows of ``slots``, ``rows``, ``leaves`` and the result are all in the schedule's order.

    Args:
        slots: The children of each inner node, from :meth:`gtree.Schedule.slots`.
        rows: The row of ``weights.D`` that each inner node uses.
        leaves: ``[leaves, d]``, the h of each leaf.
        weights: The layer's parameters.
        replay: Computes the same states from ``(leaves, weights)`` under ordinary autograd. Only
            second derivatives need it.
    """
    check_weights(weights, leaves, 2)
    _check_rows("slots", slots, len(rows), 2)
    if len(slots) and not 0 <= slots.min() <= slots.max() <= len(leaves) + len(slots):
        raise ValueError("slots must hold positions of these leaves and inner nodes.")
    return sweep(_engines("numba").SURNN(slots, rows), leaves, weights, replay)


def _check_rows(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(tensor.shape)}.")


@cache
def _engines(backend: str) -> ModuleType:
    return import_module(f"{COMPILED[backend]}.engines")


@cache
def _loads(kernel: str, dtype: torch.dtype) -> bool:
    try:
        _engines("numba").load(kernel, dtype)
    except Exception as error:  # LLVM, the cache folder or numba's own version may be the cause.
        give_up(error)
    return has_numba()


@cache
def _triton_obstacle(device: torch.device) -> str | None:
    if find_spec("triton") is None:
        return "an environment without Triton"
    return _engines("triton").obstacle(device)
