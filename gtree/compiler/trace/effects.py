"""Notices a cell that does more than compute its states, and undoes what the trace caused.

Such a cell may count its calls, or keep its attention weights for a plot. It needs real values at
every level, which only ``propagate`` has.
"""

import gc
import operator
import random
from typing import Any

import torch

from gtree.compiler import private_torch
from gtree.compiler.program.language import Unsupported
from gtree.compiler.trace.symbols import Symbol, current

_OWN = frozenset(vars(torch.nn.Module()))


class Watch:
    """Entered around the traces of one call.

    Attributes:
        change: What the cell changed, if anything. It has been put back.
    """

    def __init__(self, layer: torch.nn.Module | None) -> None:
        self.change: str | None = None
        self._modules, self._guards = [] if layer is None else [layer], []
        self._kept: list[tuple[Any, Any]] = []
        for module in self._modules:
            attributes, buffers, children = private_torch.registries(module)
            self._modules += [
                m for m in children.values() if m is not None and m not in self._modules
            ]
            self._kept += [(attributes, attributes.copy()), (buffers, buffers.copy())]
            self._kept += [
                (value, value.copy())
                for name, value in attributes.items()
                if type(value) in (list, dict) and name not in _OWN
            ]
            if module is not layer and private_torch.has_hooks(module):
                self._guards.append(module.register_forward_pre_hook(_refuse_hooks, prepend=True))

    def __enter__(self) -> "Watch":
        self._random = random.getstate()
        return self

    def __exit__(self, *_: object) -> None:
        for guard in self._guards:
            guard.remove()
        if random.getstate() != self._random:
            random.setstate(self._random)
            self.change = "draws numbers from Python's 'random'"
        for now, before in self._kept:
            if type(now) is list:
                if len(now) != len(before) or not all(map(operator.is_, now, before)):
                    now[:], self.change = before, "changes a list of its own as it runs"
            elif len(now) != len(before) or not all(
                map(operator.is_, now.values(), before.values())
            ):
                name = next((k for k in now if now[k] is not before.get(k, self)), "an attribute")
                self.change = f"sets {name!r} as it runs"
                now.update(before)
                for added in now.keys() - before.keys():
                    del now[added]


def take_back(symbols: list[Symbol]) -> None:
    """Remove leaked symbols from the lists to which the cell has added them."""
    leaked = {id(symbol) for symbol in symbols}
    for holder in gc.get_referrers(*symbols):
        if type(holder) is list and holder is not symbols:
            holder[:] = [item for item in holder if id(item) not in leaked]


def _refuse_hooks(module: torch.nn.Module, _: Any) -> None:
    if current.trace is not None:
        name = type(module).__name__
        current.trace.refuse(Unsupported(f"calls a {name} that has a hook"), name)
