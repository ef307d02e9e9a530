"""Graphs that are not sentences: formulas, programs, and graphs read from a graph file.

Such a graph has the string attribute ``notation``, which says how it was written. Pictures,
baselines and the choice of a default layer depend on that attribute.
"""

from torch_geometric.data import Data

from gtree.graph.convention import ordered_children

BRACKETS, S_EXPRESSION, PYTHON, GRAPH = "brackets", "s-expression", "python", "graph"
JSON, PLAN = "json", "postgres-plan"

RECORDS = {JSON: "a nested record", PLAN: "a query plan"}
"""The notations whose graphs mean nothing to a model of anything else."""

MIXED_CODE = "code"
"""The notation of programs from a corpus in several languages."""

CODE = PYTHON, "c", "cpp", "go", "java", "javascript", MIXED_CODE

OPEN, CLOSE = "(", ")"


def is_forest(data: Data) -> bool:
    """Whether no node has two parents."""
    return len(set(data.edge_index[0].tolist())) == data.num_edges


def written_order(data: Data) -> list[tuple[int, str]]:
    """The tokens of a tree written as ``( word child child )``.

    Each token is ``(node, bracket)``, where the bracket is ``""`` for the node's own word.
    """
    children, words = ordered_children(data), data.words
    roots = sorted(set(range(data.num_nodes)) - set(data.edge_index[0].tolist()))
    waiting, tokens = [(root, False) for root in reversed(roots)], []
    while waiting:
        node, is_done = waiting.pop()
        if is_done:
            tokens.append((node, CLOSE))
            continue
        if children[node]:
            tokens.append((node, OPEN))
            waiting += [(node, True), *((child, False) for child in reversed(children[node]))]
        if words[node] or not children[node]:
            tokens.append((node, ""))
    return tokens


def as_written(data: Data) -> str:
    """The text of a formula, with its brackets. For a program or other graph, its ``source``."""
    if data.notation in (*CODE, GRAPH, JSON, PLAN) or "side" in data or not is_forest(data):
        return str(data.get("source", ""))
    text = " ".join(bracket or data.words[node] for node, bracket in written_order(data))
    return text if data.notation == BRACKETS else text.replace("( ", "(").replace(" )", ")")
