"""Proves that another trace of a cell would give what the last one gave.

Python code is a function of what it reads. An :class:`Observer` has noted the code that ran, and
the names in that code say what it can reach: globals, closures, and attributes of the layer, of
classes and of Python modules. If all of that is of a kind whose every change shows, it is noted,
and :meth:`Reads.are_unchanged` compares it by identity. Anything else, such as a NumPy array
or a call of ``time.time``, raises :class:`Unprovable`, and the cell is traced at each call.
"""

import dis
import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, repeat
from operator import attrgetter, is_
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import get_testing_overrides

from gtree.compiler.trace.observer import COMPILER, Observer, origin

PLAIN = {type(None), bool, int, float, str, torch.dtype, torch.device, torch.Size, range}
"""Values of these types never change."""

_SEQUENCES = tuple, list, set, frozenset
_CLASSES = {*PLAIN, *_SEQUENCES, dict, slice, zip, enumerate, reversed, map, super, Tensor}
_PURE = {abs, all, any, divmod, isinstance, len, max, min, pow, round, sorted, sum}
_REGISTRIES = {"_parameters", "_buffers", "_modules"}
_MOST_NOTED = 5000
"""With more values to compare, a trace is as quick."""
_ABSENT = object()
_form_of = attrgetter("shape", "dtype", "device")


class Unprovable(Exception):
    """The cell may read something that can change unnoticed."""


class Reads:
    """All that an observed trace of a layer's cell can have read, with its present value."""

    def __init__(self, layer: Module, observer: Observer) -> None:
        if not observer.has_seen or not all(map(_is_pure, observer.called)):
            raise Unprovable
        self._dicts: list[dict[Any, Any]] = []
        self._lists: list[Any] = []
        self._attributes: dict[tuple[int, str], Any] = {}
        self._globals: dict[tuple[int, str], Any] = {}
        self._tensors: list[Tensor] = []
        _Search(self, observer).start(layer)
        self._attribute_places = [*self._attributes.values()], [k for _, k in self._attributes]
        self._global_places = [*self._globals.values()], [k for _, k in self._globals]
        containers = [*self._dicts, *self._lists]
        self._empty = [items for items in containers if not items]  # Most are tables of hooks.
        self._dicts = [items for items in self._dicts if items]
        self._containers = [items for items in containers if items]
        self._values, self._forms = list(self._now()), self._forms_now()
        if len(self._values) > _MOST_NOTED:
            raise Unprovable

    def are_unchanged(self) -> bool:
        is_same = not any(self._empty) and all(map(is_, self._now(), self._values))
        return is_same and self._forms_now() == self._forms

    def _now(self) -> Iterator[Any]:
        return chain(
            *self._containers,
            *map(dict.values, self._dicts),
            map(getattr, *self._attribute_places, repeat(_ABSENT)),
            map(dict.get, *self._global_places, repeat(_ABSENT)),
        )

    def _forms_now(self) -> list[Any]:
        sizes = map(len, self._containers)
        return [*sizes, *map(_form_of, self._tensors), *map(Tensor.stride, self._tensors)]


class _Search:
    """Follows names from the layer and from globals, and notes in ``reads`` what it passes.

    The code of torch's, PyG's and gtree's layers reads only plain attributes of modules, so an
    object of an unknown kind is a fault only where the user's code can name it.
    """

    def __init__(self, reads: Reads, observer: Observer) -> None:
        self.reads = reads
        self.codes = {
            code: names
            for code, names in observer.codes.items()
            if origin(code.co_filename) != "library" and not code.co_filename.startswith(COMPILER)
        }
        self.users = {code for code in self.codes if origin(code.co_filename) == "user"}
        self.user_names = {name for code in self.users for name in code.co_names}
        self.names = {name for code in self.codes for name in (*code.co_names, code.co_name)}
        self.names |= {"__call__", *_REGISTRIES}
        self.found: set[CodeType] = set()
        self.visited: set[tuple[int, bool]] = set()

    def start(self, layer: Module) -> None:
        if any(name.startswith("__") for name in self.user_names):
            raise Unprovable
        self.visit(layer, by_user=True)
        for code, namespace in self.codes.items():
            for name in _globals_of(code, may_import=code not in self.users):
                value = namespace.get(name, _ABSENT)
                if code in self.users or type(value) in (FunctionType, BuiltinFunctionType):
                    self.reads._globals[id(namespace), name] = namespace
                if code in self.users:
                    builtin = namespace.get("__builtins__", {})
                    builtin = vars(builtin) if isinstance(builtin, ModuleType) else builtin
                    self.visit(builtin.get(name) if value is _ABSENT else value, by_user=True)
                elif type(value) is ModuleType:
                    for attribute in vars(value).keys() & code.co_names:
                        self.reads._globals[id(vars(value)), attribute] = vars(value)
        if self.users - self.found:  # A function ran whose closure is unknown.
            raise Unprovable

    def visit(self, value: Any, *, by_user: bool) -> None:
        kind = type(value)
        if kind in PLAIN or (id(value), by_user) in self.visited:
            return
        is_new = (id(value), not by_user) not in self.visited
        self.visited.add((id(value), by_user))
        if kind in (dict, OrderedDict, *_SEQUENCES):
            self._container(value, by_user=by_user, is_new=is_new)
        elif isinstance(value, Module) or (by_user and _is_plain_class(kind)):
            self._object(value)
        elif kind in (Tensor, torch.nn.Parameter):
            if value.grad_fn is not None or value.layout != torch.strided:
                raise Unprovable
            self.reads._tensors += [value] if is_new else []
            self._attributes(value, vars(value).keys() & self.user_names)
        elif kind is FunctionType:
            self._function(value)
        elif kind in (MethodType, staticmethod, classmethod, property):
            for name in ("__func__", "__self__", "fget"):
                self.visit(getattr(value, name, None), by_user=by_user or name == "__self__")
        elif isinstance(value, type) and (issubclass(value, Module) or _is_plain_class(value)):
            self._class(value)
        elif kind is ModuleType and by_user:
            self._attributes(value, vars(value).keys() & self.user_names)
        elif by_user and not (_is_free_function(value) or _is_known(value)):
            raise Unprovable

    def _container(self, items: Any, *, by_user: bool, is_new: bool) -> None:
        if len(items) > _MOST_NOTED:
            raise Unprovable
        if is_new and not isinstance(items, tuple | frozenset):
            (self.reads._dicts if isinstance(items, dict) else self.reads._lists).append(items)
        for item in (*items, *(items.values() if isinstance(items, dict) else ())):
            self.visit(item, by_user=by_user)

    def _object(self, owner: Any) -> None:
        if (id(owner), "__class__") not in self.reads._attributes:
            self.reads._attributes[id(owner), "__class__"] = owner
            self.reads._dicts.append(vars(owner))
            self.visit(type(owner), by_user=True)
            for name in vars(owner).keys() & self.names:
                self.visit(
                    vars(owner)[name], by_user=name in self.user_names or name in _REGISTRIES
                )

    def _class(self, kind: type) -> None:
        for base in kind.__mro__[:-1]:
            for name in vars(base).keys() & self.names:
                # A class method is bound anew at each look-up, so it has no identity to compare.
                if getattr(kind, name, None) is getattr(kind, name, None):
                    for owner in (kind, base) if name in self.user_names else (kind,):
                        self.reads._attributes[id(owner), name] = owner
                elif name in self.user_names:
                    raise Unprovable
                self.visit(vars(base)[name], by_user=name in self.user_names)

    def _function(self, function: Any) -> None:
        if function.__code__ not in self.codes:
            self._attributes(function, vars(function).keys() & self.user_names)
        elif function.__code__ in self.users:
            self.found.update(_within(function.__code__))
            self.reads._attributes[id(function), "__code__"] = function
            own = vars(function).keys() & self.user_names
            self._attributes(function, ("__defaults__", "__kwdefaults__", *own))
            for cell in function.__closure__ or ():
                self._attributes(cell, ["cell_contents"])
        else:  # A library's decorator, around what may be the user's.
            self.visit(getattr(function, "__wrapped__", None), by_user=False)

    def _attributes(self, owner: Any, names: Iterable[str]) -> None:
        for name in names:
            self.reads._attributes[id(owner), name] = owner
            try:
                self.visit(getattr(owner, name), by_user=True)
            except ValueError:  # A closure's variable has no value.
                raise Unprovable from None


def _globals_of(code: CodeType, *, may_import: bool) -> list[str]:
    instructions = list(dis.get_instructions(code))
    if not may_import and any(one.opname == "IMPORT_NAME" for one in instructions):
        raise Unprovable
    return [one.argval for one in instructions if one.opname == "LOAD_GLOBAL"]


def _within(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _is_plain_class(kind: type) -> bool:
    """Whether all the state of an instance is in its ``__dict__``, as in a class of settings."""
    bases = (base for base in kind.__mro__ if base not in (object, SimpleNamespace))
    is_python = all("__slots__" not in vars(b) and "__module__" in vars(b) for b in bases)
    return (
        is_python
        and kind.__new__ in (object.__new__, SimpleNamespace.__new__)
        and kind.__dictoffset__ != 0
    )


def _is_known(value: Any) -> bool:
    return isinstance(value, type) and (value in _CLASSES or issubclass(value, Exception))


def _is_free_function(value: Any) -> bool:
    """One in C that is no method of an object, and gives the same at every call."""
    is_free = isinstance(getattr(value, "__self__", None), ModuleType | type | None)
    return type(value) is BuiltinFunctionType and is_free and _is_pure(value)


def _is_pure(function: Any) -> bool:
    """Whether a function reads only its arguments. The trace itself judges torch's operations."""
    if isinstance(function, type):
        return issubclass(function, (Tensor, dict, *_SEQUENCES, *PLAIN))
    is_math = getattr(function, "__self__", None) is math
    return is_math or function in _PURE or function in _torch_functions()


@cache
def _torch_functions() -> set[Any]:
    makers = torch.zeros, torch.ones, torch.full, torch.empty
    return {*get_testing_overrides(), *makers}
