"""Writes the lines of a kernel."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

_ADDED_ZERO = re.compile(r" \+ 0(?=\))|(?<== )0 \+ ")


class Text:
    """The body of a function, and its arguments.

    Attributes:
        arguments: The name of each argument, by a key that says what the caller must pass.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.arguments: dict[tuple[Any, ...], str] = {}
        self._scopes: list[dict[str, str]] = [{}]
        self._numbers = count()

    def line(self, text: str) -> None:
        self.lines.append("    " * len(self._scopes) + _ADDED_ZERO.sub("", text))

    def argument(self, kind: str, *details: Any) -> str:
        name = f"{kind}_{len(self.arguments)}" if details else kind
        return self.arguments.setdefault((kind, *details), name)

    def variable(self, expression: str, hint: str) -> str:
        """A new variable. No name is used twice, since Triton fixes the type of each."""
        name = f"{hint}{next(self._numbers)}"
        self.line(f"{name} = {expression}")
        return name

    def let(self, expression: str, hint: str = "t") -> str:
        """A variable for the expression: an earlier one, if that is still in scope."""
        for scope in self._scopes:
            if expression in scope:
                return scope[expression]
        self._scopes[-1][expression] = name = self.variable(expression, hint)
        return name

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.line(f"{head}:")
        self._scopes.append({})
        length = len(self.lines)
        yield
        if len(self.lines) == length:
            self.line("pass")
        self._scopes.pop()

    @contextmanager
    def loop(self, first: int | str, end: int | str, step: int = 1) -> Iterator[str]:
        """Yields the loop's variable. A loop that is known to run once is left out."""
        if isinstance(first, int) and isinstance(end, int) and end - first <= step:
            yield str(first)
            return
        name = f"i{next(self._numbers)}"
        with self.block(f"for {name} in range({first}, {end}, {step})"):
            yield name

    def function(self, name: str) -> str:
        return "\n".join([f"def {name}({', '.join(self.arguments.values())}):", *self.lines, ""])
