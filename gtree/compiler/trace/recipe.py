"""The torch calls that a cell makes on its weights alone, such as ``self.W.t()``.

They run once for each call of the layer. Where a trace is skipped, they are run again from here.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Result(NamedTuple):
    """Stands for a tensor that an earlier call of the recipe gave."""

    number: int


class _Call:
    def __init__(self, function: Any, args: Any, kwargs: Any, tensors: list[Tensor]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.forms = [_form(tensor) for tensor in tensors]
        self.has_gradient = torch.is_grad_enabled()


class Recipe:
    """The calls of one trace, in order.

    Attributes:
        is_complete: False once a call gave something other than tensors, on which the cell may
            have branched.
    """

    def __init__(self) -> None:
        self.is_complete = True
        self._calls: list[_Call] = []
        self._results: list[Tensor] = []

    def run(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Make a call, and note it."""
        result = function(*args, **kwargs)
        tensors = _as_list(result)
        self.is_complete &= all(isinstance(tensor, Tensor) for tensor in tensors)
        if self.is_complete:
            args, kwargs = self.described((args, kwargs))
            self._calls.append(_Call(function, args, kwargs, tensors))
            self._results += tensors
        return result

    def described(self, value: Any) -> Any:
        """A copy of a tensor or a nest of them, with a :class:`Result` for each that was made."""
        if isinstance(value, Tensor):
            found = (Result(k) for k, result in enumerate(self._results) if result is value)
            return next(found, value)
        return _nested(self.described, value)

    def finish(self) -> None:
        """Let go of the results, and so of their autograd graph."""
        self._results = []

    def again(self) -> list[Tensor] | None:
        """The results for the weights as they are now, or ``None`` if one has another shape."""
        results: list[Tensor] = []

        def filled(value: Any) -> Any:
            return results[value.number] if type(value) is Result else _nested(filled, value)

        for call in self._calls:
            if call.has_gradient != torch.is_grad_enabled():
                return None
            tensors = _as_list(call.function(*filled(call.args), **filled(call.kwargs)))
            if [_form(tensor) for tensor in tensors] != call.forms:
                return None
            results += tensors
        return results


def _nested(function: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: function(item) for key, item in value.items()}
    return type(value)(map(function, value)) if type(value) in (tuple, list) else value


def _as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def _form(tensor: Tensor) -> Any:
    is_dense = tensor.layout == torch.strided
    return type(tensor), tensor.shape, tensor.dtype, tensor.device, is_dense and tensor.stride()
