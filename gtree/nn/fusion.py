"""When a fused sweep may stand in for a layer's definition, and the way back to that."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.parametrize import type_before_parametrizations

from gtree.graph import Schedule
from gtree.kernels.compiled import COMPILED, compiled_obstacle

_CELL_METHODS = ("prepare", "propagate", "message", "aggregate", "update")
_WIDEST = {"numba": 512}
"""For larger states the products are nearly all the work, and the vendors' libraries win."""
_OPT_IN = ("triton",)
"""``auto`` takes a backend only once it has passed its tests, and won, on real hardware."""
_HOOKS = tuple(
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate")
    for kind in ("pre_hooks", "hooks")
)


def layer_obstacle(layer: Any) -> str | None:
    """What rules out every fused sweep, if anything."""
    owner = next(cls for cls in type(layer).__mro__ if "sweep" in vars(cls))
    for name in _CELL_METHODS:
        if getattr(getattr(layer, name), "__func__", None) is not getattr(owner, name):
            return f"a layer with its own '{name}'"
    if layer.explain:
        return "an explainer"
    if any(getattr(layer, hooks) for hooks in _HOOKS):
        return "message-passing hooks"
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        return "torch.func or forward-mode derivatives"
    return None


def backend_obstacle(backend: str, x: Tensor, size: int, *, named: bool) -> str | None:
    """What rules out this one, for states of this size."""
    if not named and backend in _OPT_IN:
        return "a call that does not name it"
    if not named and size > _WIDEST.get(backend, size):
        return "states for which it is not the fastest"
    if backend != "triton" and torch.is_autocast_enabled(x.device.type):
        return "autocast"
    return compiled_obstacle(backend, x) if backend in COMPILED else None


def autocast(x: Tensor, weights: Any) -> tuple[Tensor, Any]:
    """x and a named tuple of weights, in autocast's type if it is on."""
    if not torch.is_autocast_enabled(x.device.type):
        return x, weights
    dtype = torch.get_autocast_dtype(x.device.type)
    return x.to(dtype), type(weights)(*(w if w is None else w.to(dtype) for w in weights))


def replay(layer: Any, schedule: Schedule, **kwargs: Any) -> Callable[..., tuple[Tensor, ...]]:
    """The propagate path as a function of x and the weights, for second derivatives."""

    def run(x: Tensor, weights: Any, **attributes: Any) -> tuple[Tensor, ...]:
        # A shallow copy that reads these weights, even where its own are parametrised.
        twin: Any = object.__new__(type_before_parametrizations(layer))
        twin.__dict__.update(layer.__dict__ | weights._asdict() | attributes)
        return twin.propagate_levels(x, schedule, **kwargs)

    return run
