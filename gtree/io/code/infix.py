"""Reads arithmetic and logic as people write them, such as ``1 + 2 * (3 - f(x))``."""

import re
from dataclasses import dataclass, field

from gtree.io.code.formulas import QUOTED, Tree, fault, tokens_of

_LEVELS = (
    "<-> <=> \u2194",
    "-> => \u2192",
    "or || \u2228",
    "xor",
    "and && \u2227",
    "",  # The place of 'not'.
    "= == != < > <= >= \u2260 \u2264 \u2265",
    "|",
    "&",
    "+ - \u2212",
    "* / // % mod \u00d7 \u00f7 \u00b7",
    "",  # The place of a sign.
    "^ **",
)
BINARY = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
"""How tightly each operator binds."""

_UNARY = dict.fromkeys(("not", "\u00ac"), 5) | dict.fromkeys("+-\u2212~!", 11)
_FROM_THE_RIGHT = {BINARY["->"], BINARY["^"]}
_OPERAND = rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w)|[^\W\d]\w*(?:\.\w+)*|{QUOTED}"
_TOKEN = re.compile(rf"{_OPERAND}|<[-=]>|[-=]>|[<>=!]=|\*\*|//|&&|\|\||\w+|\S")
_IS_OPERAND = re.compile(_OPERAND)


@dataclass
class _Waiting:
    """An operator that lacks its last operand, or, at level -1, an open bracket or call."""

    level: int
    node: int | None
    children: list[int] = field(default_factory=list)


def infix(text: str) -> Tree:
    """Each operator or function is the parent of its operands. Brackets only group."""
    tree, waiting = Tree(), list[_Waiting]()
    operand: int | None = None  # The subtree that has just been read.

    def finish(least: int, node: int) -> int:
        while waiting and waiting[-1].level >= least:
            operator = waiting.pop()
            node = tree.attach(operator.node or 0, [*operator.children, node])
        return node

    before = ""
    for token in tokens_of(text, _TOKEN):
        if operand is None and token == "(":
            waiting.append(_Waiting(-1, None))
        elif operand is None and token.lower() in _UNARY:
            waiting.append(_Waiting(_UNARY[token.lower()], tree.add(token)))
        elif operand is None and _IS_OPERAND.fullmatch(token):
            operand = tree.add(token)
        elif before + token == "()" and waiting[-1].node is not None:
            operand = waiting.pop().node
        elif operand is not None and token.lower() in BINARY:
            level = BINARY[token.lower()]
            left = finish(level + (level in _FROM_THE_RIGHT), operand)
            waiting.append(_Waiting(level, tree.add(token), [left]))
            operand = None
        elif operand is not None and token == "(" and before.replace(".", "").isidentifier():
            waiting.append(_Waiting(-1, operand))
            operand = None
        elif operand is not None and token in (")", ","):
            operand = finish(0, operand)
            if not waiting or (token == "," and waiting[-1].node is None):
                raise fault("a ')' closes nothing" if token == ")" else "a ',' is in no call", text)
            waiting[-1].children.append(operand)
            if token == ",":
                operand = None
            elif (closed := waiting.pop()).node is not None:
                operand = tree.attach(closed.node, closed.children)
        else:
            raise fault(f"{token[:20]!r} is out of place", text)
        before = token
    if operand is not None:
        finish(0, operand)
    if waiting:
        raise fault("a '(' stays open" if waiting[-1].level < 0 else "an operand is missing", text)
    return tree
