"""Notices a cell that does more than compute its states, and undoes what the trace caused.

Such a cell may count its calls, or keep its attention weights for a plot. It needs real values at
every level, which only ``propagate`` has.
"""

import gc
import operator
import random
import threading
from typing import Any

import torch
from torch_geometric.nn import MessagePassing

from gtree.compiler import private_torch
from gtree.compiler.program.language import Unsupported
from gtree.compiler.trace.symbols import Symbol, current

_OWN = frozenset(vars(torch.nn.Module()))


class Watch:
    """Entered around the traces of one call.

    Attributes:
        is_alone: Whether the process has no other thread, so that any change is the cell's.
        drew: Whether Python's ``random`` has moved on.
        change: How the layer has changed, if it has.
    """

    def __init__(self, layer: torch.nn.Module | None) -> None:
        self.is_alone, self.drew = threading.active_count() == 1, False
        self.change: str | None = None
        self._hooked: list[torch.nn.Module] = []
        self._copies: list[tuple[Any, Any]] = []
        modules = [] if layer is None else [layer]
        for module in modules:
            attributes, buffers, children = private_torch.registries(module)
            modules += [m for m in children.values() if m is not None and m not in modules]
            before = attributes.copy()
            self._copies += [(attributes, before), (buffers, buffers.copy())]
            self._copies += [
                (value, value.copy())
                for name, value in before.items()
                if type(value) in (list, dict) and name not in _OWN
            ]
            if module is not layer and has_hooks(module):
                self._hooked.append(module)

    def __enter__(self) -> "Watch":
        self._random = random.getstate()
        self._guards = [
            module.register_forward_pre_hook(_refuse_hooks, prepend=True) for module in self._hooked
        ]
        return self

    def __exit__(self, *_: object) -> None:
        for guard in self._guards:
            guard.remove()
        self.drew = random.getstate() != self._random
        for now, before in self._changed():
            if type(now) is list:
                self.change = "changes a list of its own as it runs"
            else:
                names = (k for k, value in now.copy().items() if value is not before.get(k, self))
                self.change = f"sets {next(names, 'an attribute')!r} as it runs"

    def undo(self) -> None:
        """Put the layer back as it was. ``random`` is rewound only if no other thread draws."""
        if self.drew and self.is_alone:
            random.setstate(self._random)
        for now, before in self._changed():
            if type(now) is list:
                now[:] = before
            else:
                now.update(before)
                for added in now.keys() - before.keys():
                    del now[added]

    def _changed(self) -> list[tuple[Any, Any]]:
        return [
            (now, before)
            for now, before in self._copies
            if len(now) != len(before)
            or not all(
                map(operator.is_, now, before)
                if type(now) is list
                else map(operator.is_, now.values(), before.values())
            )
        ]


def has_hooks(module: torch.nn.Module) -> bool:
    """Whether a module has one of torch's hooks, or a convolution one of PyG's."""
    if isinstance(module, MessagePassing):
        hooks = (value for name, value in vars(module).items() if name.endswith("_hooks"))
        return any(hooks)
    return private_torch.has_hooks(module)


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
