"""Infix, prefix and postfix text to and from a list of tokens in prefix order."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from gtree.expressions.arithmetic import OPERATORS, fold
from gtree.expressions.numbers import LITERAL, literal_value, narrow

MAX_CHARACTERS = 10_000
"""The length of the longest expression that is read."""

_SIGNS = str.maketrans("×·÷", "**/")
_CLOSERS = dict(zip("([{", ")]}", strict=True))
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "negative": 3, "^": 4}
_ATOM = 5
_TOKEN = re.compile(rf"(?P<number>{LITERAL.pattern})|\*\*|\S")
_OPERAND = re.compile(rf"-?(?:{LITERAL.pattern}|[0-9]+/0*[1-9][0-9]*|\([0-9]+/0*[1-9][0-9]*\))")


class ExpressionError(ValueError):
    """The text is not an expression."""


def read(text: str, notation: str = "infix") -> list[str]:
    """Parse an expression, and return its numbers and operators in prefix order."""
    if notation not in ("infix", "prefix", "postfix"):
        raise ValueError(f"The notations are infix, prefix and postfix; got {notation!r}.")
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise ExpressionError(f"An expression is a string of up to {MAX_CHARACTERS:,} characters.")
    plain = narrow(text).translate(_SIGNS)
    try:
        tree = _from_infix(plain) if notation == "infix" else _from_stack(plain.split(), notation)
    except ValueError as error:
        raise ExpressionError(f"{text[:60]!r} is not an expression: {error}") from None
    prefix, stack = [], [tree]
    while stack:
        node = stack.pop()
        prefix.append(node if isinstance(node, str) else node[0])
        stack += () if isinstance(node, str) else node[:0:-1]
    return prefix


def check_operand(token: str) -> str:
    """Return the token if it is a number, and else raise ``ValueError``."""
    if not _OPERAND.fullmatch(token):
        raise ValueError(f"{token[:20]!r} is neither a number nor one of {' '.join(OPERATORS)}.")
    literal_value(token)
    return token


def infix(prefix: Sequence[str]) -> str:
    """Write tokens in prefix order as infix text, with only the brackets that the tree needs."""

    def leaf(token: str) -> tuple[str, int]:
        return token, 0 if re.match("-|[0-9]+[/ ]", token) else _ATOM

    def join(symbol: str, left: tuple[str, int], right: tuple[str, int]) -> tuple[str, int]:
        binding = _BINDING[symbol]
        least = (binding + 1, binding) if symbol == "^" else (binding, binding + 1)
        a, b = (t if n >= m else f"({t})" for (t, n), m in zip((left, right), least, strict=True))
        return f"{a} {symbol} {b}", binding

    return fold(prefix, leaf, join)[0]


def postfix_order(arities: Sequence[int]) -> list[int]:
    """Given each node's number of children in prefix order, list the nodes in postfix order."""
    order, waiting = [], list[list[int]]()
    for place, arity in enumerate(arities):
        waiting.append([place, arity])
        while waiting and not waiting[-1][1]:
            order.append(waiting.pop()[0])
            if waiting:
                waiting[-1][1] -= 1
    return order


def _from_stack(tokens: list[str], notation: str) -> Any:
    stack: list[Any] = []
    for token in reversed(tokens) if notation == "prefix" else tokens:
        if token not in OPERATORS:
            stack.append(check_operand(token))
        elif len(stack) < 2:
            raise ValueError(f"{token!r} lacks an operand.")
        else:
            top, below = stack.pop(), stack.pop()
            stack.append((token, top, below) if notation == "prefix" else (token, below, top))
    if len(stack) != 1:
        raise ValueError("it lacks an operator." if stack else "it is empty.")
    return stack[0]


def _tokens(text: str) -> Iterator[tuple[str, bool, str]]:
    for match in _TOKEN.finditer(text):
        token, place = match[0], f"{match[0][:20]!r} at character {match.start() + 1}"
        if match["number"]:
            literal_value(token)
            token = re.sub(r"([0-9]+)[ 又]\(?([0-9]+/[0-9]+)\)?", r"\1(\2)", token).replace(" ", "")
        yield "^" if token == "**" else token, bool(match["number"]), place


def _from_infix(text: str) -> Any:
    """Dijkstra's shunting yard. A unary minus becomes part of a number, or else ``0 - operand``."""
    operands, waiting, wants_operand = list[Any](), list[str](), True

    def reduce(least: int) -> None:
        while waiting and _BINDING.get(waiting[-1], 0) >= least:
            symbol, right = waiting.pop(), operands.pop()
            if symbol != "negative":
                operands.append((symbol, operands.pop(), right))
            else:
                is_plain = isinstance(right, str) and right[0] != "-"
                operands.append(f"-{right}" if is_plain else ("-", "0", right))

    for token, is_number, place in _tokens(text):
        if wants_operand:
            if is_number:
                operands.append(token)
                wants_operand = False
            elif token == "-" or token in _CLOSERS:
                waiting.append("negative" if token == "-" else token)
            elif token != "+":
                raise ValueError(f"expected a number, found {place}.")
        elif token in OPERATORS:
            reduce(_BINDING[token] + (token == "^"))
            waiting.append(token)
            wants_operand = True
        elif token in _CLOSERS.values():
            reduce(1)
            if not waiting or _CLOSERS[waiting.pop()] != token:
                raise ValueError(f"{place} closes no bracket of its kind.")
        else:
            raise ValueError(f"expected an operator, found {place}.")
    if wants_operand:
        raise ValueError("a number is missing at its end.")
    reduce(1)
    if waiting:
        raise ValueError(f"a {waiting[-1]!r} is never closed.")
    return operands[0]
