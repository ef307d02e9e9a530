"""Chooses a layer's backend: a fused sweep where one is valid, and otherwise ``propagate``.

An *obstacle* is the reason why a backend cannot run, as a noun phrase for a message, or ``None``.
"""

from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from gtree.compiler import private_torch
from gtree.compiler.executors import run, trial
from gtree.compiler.executors.job import Job
from gtree.nn.readouts.paths import Path, is_asked, report

Layer = TypeVar("Layer", bound=type)

_CELL_METHODS = ("prepare", "propagate", "message", "aggregate", "update")
_HOOKS = tuple(
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate")
    for kind in ("pre_hooks", "hooks")
)
_KERNELS = {"cpu": "numba", "cuda": "triton"}
"""The backend that ``auto`` tries first on each kind of device."""
_WIDEST, _LARGEST_WEIGHT = 512, 1 << 21
"""Past these sizes, products are nearly all the work, and torch's BLAS beats the numba kernel."""


class Types(NamedTuple):
    """The floating-point types of a fused call."""

    states: torch.dtype
    products: torch.dtype | None = None
    """Under autocast, its type. Only the Triton kernel uses it: the others gain little by it."""


def types_of(layer: Any, x: Tensor) -> Types:
    """Under autocast, x may have the low type, and states take that of the weights."""
    if not private_torch.any_autocast() or x.is_meta or x.dtype == torch.float64:
        return Types(x.dtype)
    if not torch.is_autocast_enabled(x.device.type):
        return Types(x.dtype)
    weights = (weight.dtype for weight in layer.parameters() if weight.is_floating_point())
    return Types(next(weights, torch.float32), torch.get_autocast_dtype(x.device.type))


def widened(offered: list[tuple[str, Any, Any]], types: Types) -> list[tuple[str, Any, Any]]:
    """A cell's arguments in the states' type, where autocast has made them in its low one."""
    low = {id(t): t for _, _, t in offered if isinstance(t, Tensor) and t.is_floating_point()}
    wide = {key: t.to(types.states) for key, t in low.items() if t.dtype != torch.float64}
    return [(name, rows, wide.get(id(value), value)) for name, rows, value in offered]


def choose(layer: Any, x: Tensor) -> Path:
    """The fastest backend that the layer and x allow. The compiler may still refuse the cell."""
    backend = layer.backend
    if backend == "propagate":
        return Path("propagate", "this backend was asked for")
    if len(layer.backends) == 1:
        return Path("propagate", "the layer has no other backend")
    dtype, device, obstacle = types_of(layer, x).states, x.device, _call_obstacle(layer, x)
    if backend != "auto":
        if obstacle := obstacle or run.obstacle(backend, dtype, device):
            raise ValueError(f"The '{backend}' backend does not support {obstacle}; use 'auto'.")
        return Path(backend)
    if obstacle := obstacle or run.obstacle("torch", dtype, device):
        return Path("propagate", f"no fused backend supports {obstacle}")
    if (kernel := _KERNELS.get(device.type, "")) not in layer.backends:
        return Path("torch" if "torch" in layer.backends else "propagate")
    if kernel == "numba" and layer.out_channels > _WIDEST:
        obstacle = "states so wide that torch's products are faster"
    obstacle = obstacle or run.obstacle(kernel, dtype, device)
    if not obstacle and kernel == "numba" and run.engines(kernel).leaves_cores_idle():
        obstacle = "several threads on this platform"
    return Path("torch", f"'{kernel}' is not used with {obstacle}") if obstacle else Path(kernel)


def run_job(layer: Any, job: Job, backend: str, types: Types) -> tuple[Tensor, ...]:
    """Run a compiled cell. ``auto`` may still change the backend, now that it knows the program."""
    sources, reason = job.start(), None
    if layer.backend == "auto" and backend == "triton":
        backend, reason = trial.verdict(job, sources, types.products)
    elif layer.backend == "auto" and backend == "numba" and job.program.largest > _LARGEST_WEIGHT:
        backend, reason = "torch", "a weight is so large that torch's products are faster"
    if is_asked(layer):
        report(layer, Path(backend, reason))
    return run.run(job, sources, backend, types.products)


def built_in(kind: Layer) -> Layer:
    """A decorator for the classes of gtree's own cells. It notes their methods."""
    methods = [getattr(kind, name) for name in _CELL_METHODS]
    kind._built_in_methods = methods  # type: ignore[attr-defined]
    return kind


def is_built_in(layer: Any) -> bool:
    """Whether the whole cell is gtree's, with no method replaced by a subclass or an assignment."""
    methods = [getattr(getattr(layer, name), "__func__", None) for name in _CELL_METHODS]
    return methods == getattr(layer, "_built_in_methods", None)


def _call_obstacle(layer: Any, x: Tensor) -> str | None:
    """What rules out every fused backend."""
    own = vars(layer)
    definitions = sum("propagate_levels" in vars(cls) for cls in type(layer).__mro__)
    if "propagate_levels" in own or definitions > 1:
        return "a layer with its own 'propagate_levels'"
    if type(x) not in (Tensor, torch.nn.Parameter):
        return f"x of the class {type(x).__name__}"
    if private_torch.has_global_hooks():
        return "hooks on all modules"
    if layer.explain:
        return "an explainer"
    if any(map(own.get, _HOOKS)):
        return "message-passing hooks"
    if private_torch.transforms_are_active():
        return "torch.func or forward-mode derivatives"
    return None
