"""Expressions as gtree graphs: each number is a leaf's word, and each operator a node's tag."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gtree.expressions.arithmetic import OPERATORS, Value, apply, fold
from gtree.expressions.notation import ExpressionError, check_operand, infix, postfix_order, read
from gtree.expressions.numbers import literal_value

if TYPE_CHECKING:
    from torch_geometric.data import Data


def parse(text: str, notation: str = "infix") -> Data:
    """Turn an arithmetic expression into a tree.

    The numbers are the leaves, in ``words``. Each operator is a node above its two operands, with
    its symbol in ``tags``.

    Args:
        text: The expression.
        notation: ``"infix"``, ``"prefix"`` or ``"postfix"``.

    Raises:
        ExpressionError: If the text is not an expression.

    Example::

        tree = gtree.expressions.parse("(1 + 2) * 3")
        print(gtree.expressions.to_prefix(tree))  # * + 1 2 3
    """
    return as_graph(read(text, notation))


def evaluate(expression: str | Data, notation: str = "infix") -> Value:
    """Compute the value of an arithmetic expression, exactly if possible.

    Args:
        expression: A text, or a tree from :func:`parse`.
        notation: How the text is written: ``"infix"``, ``"prefix"`` or ``"postfix"``.

    Returns:
        A ``Fraction``, or a float after an inexact root. ``None`` if the value is undefined, as for
        a division by zero, or is too large.

    Raises:
        ExpressionError: If the input is not an expression.

    Example::

        print(gtree.expressions.evaluate("1/3 + 1/6"))  # 1/2
    """
    is_graph = hasattr(expression, "edge_index")
    return fold(
        _prefix(expression) if is_graph else read(expression, notation), literal_value, apply
    )


def to_infix(tree: Data) -> str:
    """Write a tree from :func:`parse` with operators between their operands: ``(1 + 2) * 3``."""
    return infix(_prefix(tree))


def to_prefix(tree: Data) -> str:
    """Write a tree from :func:`parse` with operators before their operands: ``* + 1 2 3``."""
    return " ".join(_prefix(tree))


def to_postfix(tree: Data) -> str:
    """Write a tree from :func:`parse` with operators after their operands: ``1 2 + 3 *``."""
    prefix = _prefix(tree)
    return " ".join(prefix[i] for i in postfix_order([2 * (t in OPERATORS) for t in prefix]))


def as_graph(prefix: Sequence[str]) -> Data:
    """Build the tree of an expression from its tokens in prefix order."""
    from gtree.graph import make_graph

    words = [token for token in prefix if token not in OPERATORS]
    tags, edges, unseen = [""] * len(words), list[tuple[int, int, int]](), list(range(len(words)))

    def join(symbol: str, left: int, right: int) -> int:
        edges.extend([(left, len(tags), 0), (right, len(tags), 1)])
        tags.append(symbol)
        return len(tags) - 1

    fold(prefix, lambda _: unseen.pop(), join)
    return make_graph(edges, words + [""] * (len(tags) - len(words)), tags)


def _prefix(tree: Data) -> list[str]:
    from gtree.graph import ordered_children, validate

    try:
        validate(tree)
        stack, children = tree.root_mask.nonzero().flatten().tolist(), ordered_children(tree)
        if len(stack) != 1 or tree.num_edges != tree.num_nodes - 1:
            raise ValueError("it must be one tree.")
        prefix = []
        while stack:
            node = stack.pop()
            if children[node] and (len(children[node]) != 2 or tree.tags[node] not in OPERATORS):
                raise ValueError(f"node {node} must have two children and an operator for its tag.")
            prefix.append(tree.tags[node] if children[node] else check_operand(tree.words[node]))
            stack += reversed(children[node])
    except ValueError as error:
        raise ExpressionError(f"The graph is not an expression: {error}") from None
    return prefix
