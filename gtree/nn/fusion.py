"""Chooses a layer's backend: a fused sweep where one is valid, and otherwise ``propagate``.

An *obstacle* is the reason why a backend cannot run, as a noun phrase for a message, or ``None``.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.parametrize import type_before_parametrizations

from gtree.compiler import private_torch
from gtree.compiler.handwritten.compiled import COMPILED, compiled_obstacle, leaves_cores_idle
from gtree.graph import Schedule
from gtree.nn.readouts.paths import Path

Layer = TypeVar("Layer", bound=type)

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


def choose(layer: Any, x: Tensor) -> Path:
    """The fastest backend that the layer and x allow. The compiler may still refuse the cell."""
    if layer.backend == "propagate" or layer.backends == ("propagate",):
        if layer.backend == "auto":
            return Path("propagate", "the layer has no other backend")
        return Path("propagate", "this backend was asked for")
    named, uses_own_sweep, obstacle = layer.backend != "auto", has_own_sweep(layer), None
    for backend in (layer.backend,) if named else layer.backends[:-1]:
        ruled_out_by = None if uses_own_sweep else _tracing_obstacle(layer, backend, x)
        kernel = layer._kernel if uses_own_sweep else "interpreter"
        ruled_out_by = ruled_out_by or backend_obstacle(
            backend, x, layer.out_channels, named=named, kernel=kernel
        )
        if ruled_out_by is None:
            return Path(backend, obstacle and f"'numba' is not used with {obstacle}")
        obstacle = ruled_out_by if named or backend not in _OPT_IN else None
    if named:
        raise ValueError(f"The '{layer.backend}' backend does not support {obstacle}; use 'auto'.")
    return Path("propagate", f"no fused backend supports {obstacle}")


def has_own_sweep(layer: Any) -> bool:
    """Whether the layer's class defines its own ``sweep``, which is valid for this layer."""
    inherits = _is_inherited(layer, "sweep") or _is_inherited(layer, "backends")
    return not inherits and not layer._fusion_obstacle()


def built_in(kind: Layer) -> Layer:
    """A decorator for the classes of gtree's own cells. It notes their methods."""
    kind._built_in_methods = [getattr(kind, name) for name in _CELL_METHODS]  # type: ignore[attr-defined]
    return kind


def is_built_in(layer: Any) -> bool:
    """Whether the whole cell is gtree's, with no method replaced by a subclass or an assignment."""
    methods = [getattr(getattr(layer, name), "__func__", None) for name in _CELL_METHODS]
    return methods == getattr(layer, "_built_in_methods", None)


def layer_obstacle(layer: Any) -> str | None:
    """Why the ``sweep`` that the layer's class defines cannot run, or ``None``."""
    owner = _owner(layer, "sweep")
    for name in _CELL_METHODS:
        if getattr(getattr(layer, name), "__func__", None) is not getattr(owner, name):
            return f"a layer with its own '{name}'"
    return _call_obstacle(layer)


def backend_obstacle(
    backend: str, x: Tensor, size: int, *, named: bool, kernel: str = "interpreter"
) -> str | None:
    """Why this backend cannot run, or ``None``.

    ``size`` is the width of a state. ``named`` is true if the user asked for this backend.
    """
    if not named and backend in _OPT_IN:
        return "a call that does not name it"
    if not named and size > _WIDEST.get(backend, size):
        return "states so wide that torch's products are faster"
    if backend != "triton" and _is_autocast(x):
        return "autocast"
    obstacle = compiled_obstacle(backend, x, kernel) if backend in COMPILED else None
    if (obstacle, backend, named, kernel) == (None, "numba", False, "interpreter"):
        return "several threads on this platform" if leaves_cores_idle() else None
    return obstacle


def _is_autocast(x: Tensor) -> bool:
    return not x.is_meta and torch.is_autocast_enabled(x.device.type)


def _owner(layer: Any, name: str) -> type:
    return next(cls for cls in type(layer).__mro__ if name in vars(cls))


def _is_inherited(layer: Any, name: str) -> bool:
    """Whether the layer has this from ``TreeConv``, the first class to define it."""
    return sum(name in vars(cls) for cls in type(layer).__mro__) == 1


def _call_obstacle(layer: Any) -> str | None:
    if layer.explain:
        return "an explainer"
    if any(getattr(layer, hooks) for hooks in _HOOKS):
        return "message-passing hooks"
    if private_torch.transforms_are_active():
        return "torch.func or forward-mode derivatives"
    return None


def _tracing_obstacle(layer: Any, backend: str, x: Tensor) -> str | None:
    if backend not in ("numba", "torch"):
        return layer._fusion_obstacle() or "a cell for which it has no kernel"
    if "propagate_levels" in vars(layer) or not _is_inherited(layer, "propagate_levels"):
        return "a layer with its own 'propagate_levels'"
    if private_torch.has_global_hooks():
        return "hooks on all modules"
    if x.dtype not in (torch.float32, torch.float64):
        return str(x.dtype)
    return _call_obstacle(layer)


def autocast(x: Tensor, weights: Any) -> tuple[Tensor, Any]:
    """x and a named tuple of weights, in autocast's type if it is on."""
    if not _is_autocast(x):
        return x, weights
    dtype = torch.get_autocast_dtype(x.device.type)
    return x.to(dtype), type(weights)(*(w if w is None else w.to(dtype) for w in weights))


def replay(layer: Any, schedule: Schedule, **kwargs: Any) -> Callable[..., tuple[Tensor, ...]]:
    """Return a function of ``(x, weights)`` that computes the layer's states by ``propagate``.

    A fused sweep calls it to get second derivatives.
    """

    def run(x: Tensor, weights: Any, **attributes: Any) -> tuple[Tensor, ...]:
        # A shallow copy that reads these weights, even where its own are parametrised.
        twin: Any = object.__new__(type_before_parametrizations(layer))
        twin.__dict__.update(layer.__dict__ | weights._asdict() | attributes)
        return twin.propagate_levels(x, schedule, **kwargs)

    return run
