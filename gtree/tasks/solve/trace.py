"""A decoder's stack after each of its steps."""

from collections.abc import Sequence
from typing import Any

from gtree.expressions import OPERATORS
from gtree.expressions.notation import infix, postfix_order


def stack_trace(prefix: Sequence[str], *, postfix: bool = False) -> list[dict[str, Any]]:
    """Each step's ``symbol``, and the ``stack`` from the bottom up once all folding is done."""
    order = postfix_order([2 * (s in OPERATORS) for s in prefix]) if postfix else range(len(prefix))
    stack, steps = list[list[str]](), []

    def waits(entry: list[str]) -> bool:
        return len(entry) == 1 and entry[0] in OPERATORS

    for symbol in (prefix[i] for i in order):
        stack.append([symbol])
        if postfix and symbol in OPERATORS:
            stack[-3:] = [[symbol, *stack[-3], *stack[-2]]]
        while not postfix and len(stack) > 2 and not (waits(stack[-1]) or waits(stack[-2])):
            stack[-3:] = [[token for entry in stack[-3:] for token in entry]]
        steps.append({"symbol": symbol, "stack": [e[0] if waits(e) else infix(e) for e in stack]})
    return steps
