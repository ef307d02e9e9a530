"""A whole sweep as one autograd node."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import torch
from torch import Tensor

from gtree.compiler.private_torch import any_autocast, is_batched

Tensors = tuple[Any, ...]
"""Tensors, of which some may be ``None``."""

Replay = Callable[[Tensor, Any], tuple[Tensor, ...]]
"""Computes the states again from ``(x, weights)``, under autograd."""


class Engine(Protocol):
    """One cell over one schedule, with its backward pass written out."""

    def forward(self, x: Tensor, w: Any, training: bool) -> tuple[Tensors, Tensors]:
        """Return the states in the caller's node order, and what ``backward`` needs."""

    def backward(
        self, x: Tensor, w: Any, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        """Return the gradients of x and of each weight; ``needed`` says which are wanted."""


def sweep(engine: Engine, x: Tensor, weights: Any, replay: Replay | None) -> tuple[Tensor, ...]:
    """Run an engine. ``weights`` is a named tuple."""
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (x, *weights)):
        return _Sweep.apply((engine, type(weights), replay), x, *weights)
    return engine.forward(x, weights, False)[0]


def without_autocast(like: Tensor) -> AbstractContextManager[Any]:
    if any_autocast() and torch.amp.is_autocast_available(like.device.type):
        return torch.autocast(like.device.type, enabled=False)
    return nullcontext()


class _Sweep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parts: Any, x: Tensor, *weights: Tensor | None) -> tuple[Tensor, ...]:
        ctx.engine, ctx.kind, ctx.replay = parts
        states, saved = ctx.engine.forward(x, ctx.kind(*weights), True)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, *weights, *saved)
        return states

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> Tensors:
        needed, stored = ctx.needs_input_grad[1:], ctx.saved_tensors
        x, w, saved = stored[0], ctx.kind(*stored[1 : len(needed)]), stored[len(needed) :]
        with without_autocast(x):
            if torch.is_grad_enabled() or any(g is not None and is_batched(g) for g in upstream):
                return None, *_differentiable_backward(ctx.replay, x, w, upstream, needed)
            return None, *ctx.engine.backward(x, w, saved, upstream, needed)


def _differentiable_backward(
    replay: Replay | None, x: Tensor, w: Any, upstream: Tensors, needed: tuple[bool, ...]
) -> Tensors:
    """The gradient under ``create_graph`` or ``vmap``, which the written-out pass cannot give."""
    if replay is None:
        raise RuntimeError("A fused sweep needs 'replay' for second derivatives.")
    # Aliases make these partial derivatives, even where x itself depends on the weights.
    with torch.enable_grad():
        sources: list[Any] = [None if t is None else t.view_as(t) for t in (x, *w)]
        states = replay(sources[0], type(w)(*sources[1:]))
    used = [
        (s, g) for s, g in zip(states, upstream, strict=True) if g is not None and s.requires_grad
    ]
    if not used:
        return (None,) * len(needed)
    outputs, given = zip(*used, strict=True)
    wanted = [source for source, need in zip(sources, needed, strict=True) if need]
    grads = iter(
        torch.autograd.grad(
            outputs, wanted, given, create_graph=torch.is_grad_enabled(), allow_unused=True
        )
    )
    return tuple(next(grads) if need else None for need in needed)
