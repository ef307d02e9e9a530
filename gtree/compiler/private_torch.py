"""Every private name of torch that gtree uses. A new release of torch can break only this file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules import module
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

__all__ = ["TorchDispatchMode", "tree_map_only"]

LIBRARY = torch._C.__file__
"""The shared library through which torch's OpenMP runtime is found."""

assert_on_device = torch._assert_async
"""Raises if a tensor of one element is zero. A GPU does so later, so the host need not wait."""

any_autocast = torch._C._is_any_autocast_enabled


def transforms_are_active() -> bool:
    """Whether ``torch.func`` or forward-mode differentiation is at work."""
    return (
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )


def graph_is_retained() -> bool:
    """Whether the backward pass that is running may be run again."""
    return torch._C._autograd._get_current_graph_task_keep_graph()


def is_batched(tensor: Tensor) -> bool:
    functorch = torch._C._functorch
    return functorch.is_legacy_batchedtensor(tensor) or functorch.is_batchedtensor(tensor)


def has_hooks(layer: torch.nn.Module) -> bool:
    return bool(
        layer._forward_pre_hooks
        or layer._forward_hooks
        or layer._backward_pre_hooks
        or layer._backward_hooks
    )


def has_global_hooks() -> bool:
    return bool(module._has_any_global_hook())


def registries(layer: torch.nn.Module) -> tuple[dict[str, Any], ...]:
    """Where a module keeps what is assigned to it: attributes, buffers and submodules."""
    return vars(layer), layer._buffers, layer._modules


def memory_of(tensor: Tensor) -> int:
    """A number that all views of one tensor share, even of an empty one."""
    return tensor.untyped_storage()._cdata


def owners_of_memory(tensor: Tensor) -> int:
    """A number that grows by one for each view or alias of this tensor that is alive."""
    return torch._C._storage_Use_Count(tensor.untyped_storage()._cdata)


def without_data(kind: type[Tensor], like: Tensor) -> Any:
    """An instance of a subclass that has no memory. Operations on it go to its class."""
    shape = (0,) * like.dim()
    return Tensor._make_wrapper_subclass(kind, shape, dtype=like.dtype, device=torch.device("cpu"))


def name_of(operation: Any) -> str:
    """``add_`` for ``torch.ops.aten.add_.Tensor``."""
    return operation._schema.name.removeprefix("aten::")


def arguments_of(operation: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """All arguments of an ATen operation by name and in order, defaults included."""
    return {
        argument.name: args[i]
        if i < len(args)
        else kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(operation._schema.arguments)
    }


@contextmanager
def plain_torch() -> Iterator[None]:
    """Switch off whatever the caller has wrapped around torch's operations."""
    with (
        torch._C.DisableTorchFunction(),
        _disable_current_modes(),
        torch.inference_mode(False),
        torch.no_grad(),
    ):
        yield
