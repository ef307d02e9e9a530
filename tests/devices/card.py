"""A pretend CUDA card, for machines that have none.

Its tensors lie in ordinary memory, and their storages carry a tag. They say that they are on
``cuda:0``, and keep CUDA's rules: they mix with no tensor of the CPU, and have no NumPy view.
"""

from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")

_ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "is_same_size"}
_SHAPED_BY_SECOND = {"view_as", "expand_as", "reshape_as"}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_LENGTHS_ON_CPU = {"_pack_padded_sequence", "_pad_packed_sequence", "lstm", "gru"}
_WAITING = {"item", "tolist", "nonzero", "__bool__", "__int__", "__float__", "__index__", "equal"}
_IN_LOW_TYPE = {"linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum", "mv"}
_IN_LOW_TYPE |= {"conv2d", "lstm_cell", "gru_cell", "scaled_dot_product_attention"}
_IN_FLOAT32 = {"softmax", "log_softmax", "sum", "cumsum", "exp", "log", "log1p", "pow", "__pow__"}
_IN_FLOAT32 |= {"layer_norm", "norm", "logsumexp", "softplus", "rsqrt", "reciprocal", "kl_div"}
_IN_FLOAT32 |= {"cross_entropy", "nll_loss", "mse_loss", "binary_cross_entropy_with_logits"}
_IN_WIDEST_TYPE = {"addcmul", "addcdiv", "bilinear", "dot", "index_put", "scatter_add", "tensordot"}


def _storage(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def is_on_card(tensor):
    return not torch.nn.parameter.is_lazy(tensor) and hasattr(_storage(tensor), "on_card")


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def _is_cuda(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


class Card(TorchFunctionMode):
    """``waits`` counts, by name, the calls in which the host would wait for the card."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()
        self.in_backward = False  # torch makes gradients out of this mode's sight, so without tags.

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda", "is_cpu"):
            device = CUDA if is_on_card(args[0]) else args[0].device
            answers = {"device": device, "is_cuda": device == CUDA, "is_cpu": device == CPU}
            return answers[function.__self__.__name__]
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *args, **kwargs)
        if name == "numpy" and kwargs.get("force"):
            return self._move("cpu", args[0]).numpy(force=True)
        if name == "pin_memory":
            return args[0]
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)

        tensors = _tensors(args, kwargs)
        on_card = any(map(is_on_card, tensors))
        if on_card:
            self._check(name, args, tensors)
            args, kwargs = self._autocast(name, tensors, (args, kwargs))
        if name in _ACROSS_DEVICES | _SHAPED_BY_SECOND and tensors:
            on_card = is_on_card(tensors[0])
        if (device := kwargs.get("device")) is not None:
            on_card = _is_cuda(device)
            kwargs["device"] = CPU if on_card else device
        result = function(*args, **kwargs)
        if name in ("as_tensor", "asarray") and on_card and not any(map(is_on_card, tensors)):
            result = result.clone()
        made = _tensors(result)
        for tensor in made[:1] if name == "_pack_padded_sequence" else made:
            if on_card and not (name == "_pad_packed_sequence" and tensor is made[1]):
                _storage(tensor).on_card = True
        return result

    def _move(self, name, tensor, *args, **kwargs):
        was_on_card, dtype, copy = is_on_card(tensor), None, kwargs.pop("copy", False)
        if name in ("cpu", "cuda"):
            on_card = name == "cuda"
        elif args and isinstance(args[0], Tensor):
            on_card, dtype = is_on_card(args[0]), args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            if device is not None and device.type == "meta":
                return tensor.to(device, dtype)
            on_card = was_on_card if device is None else _is_cuda(device)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or on_card != was_on_card)
        self.waits["cpu"] += was_on_card and not on_card
        if on_card:
            _storage(moved).on_card = True
        return moved

    def _check(self, name, args, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        is_masked = name in _INDEXING and any(t.dtype == torch.bool for t in _tensors(args[1]))
        self.waits[name] += name in _WAITING or is_masked
        if self.in_backward or name in _ACROSS_DEVICES | _SHAPED_BY_SECOND:
            return
        if name in _INDEXING and is_on_card(args[0]):
            # Indices may lie on the CPU, and so may the right side of an assignment.
            tensors = _tensors(args[2:]) if name != "__setitem__" else []
        if name in _LENGTHS_ON_CPU:
            tensors = [tensor for tensor in tensors if tensor.is_floating_point()]
        if any(tensor.dim() and not is_on_card(tensor) for tensor in tensors):
            raise RuntimeError(f"'{name}' expected all tensors on one device, got cuda:0 and cpu.")

    def _autocast(self, name, tensors, arguments):
        if not torch.is_autocast_enabled("cuda"):
            return arguments
        if name in _IN_LOW_TYPE:
            dtype = torch.get_autocast_dtype("cuda")
        elif name in _IN_FLOAT32 or (
            name in _IN_WIDEST_TYPE and any(t.dtype == torch.float32 for t in tensors)
        ):
            dtype = torch.float32
        else:
            return arguments

        def cast(tensor):
            is_eligible = tensor.is_floating_point() and tensor.dtype != torch.float64
            return tensor.to(dtype) if is_eligible else tensor

        return tree_map_only(Tensor, cast, arguments)


@contextmanager
def pretend_card():
    """Within this context, ``"cuda"`` is the pretend card."""
    card, run_backward = Card(), torch.autograd._engine_run_backward

    def backward(*args, **kwargs):
        card.in_backward = True
        try:
            with card:
                gradients = run_backward(*args, **kwargs)
        finally:
            card.in_backward = False
        return gradients

    stand_ins = {
        "get_device_properties": lambda *_: SimpleNamespace(
            total_memory=1 << 30, multi_processor_count=2
        ),
        "get_rng_state": lambda *_, **__: torch.get_rng_state(),
        "set_rng_state": lambda *_, **__: None,
        "synchronize": lambda *_: None,
        "is_bf16_supported": lambda *_, **__: True,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in stand_ins.items():
            patch.setattr(torch.cuda, name, stand_in)
        patch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
        patch.setattr(torch.autograd, "_engine_run_backward", backward)
        with card:
            yield card
