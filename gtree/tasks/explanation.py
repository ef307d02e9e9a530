"""A model's answer to one input, in the form that ``gtree.draw`` shows."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch_geometric.data import Data

from gtree.encoders.learned import learned_trees
from gtree.graph import make_graph
from gtree.graph.spans import upward_edges
from gtree.tasks.types import Answer
from gtree.transforms.resize import DERIVED_KEYS, edge_keys, node_keys, prune

MAX_EXPLAINED = 500
"""The most nodes of a graph that is explained. The model runs twice for each node."""


@dataclass
class Explanation:
    """A graph with a label for each node and an importance for each edge, if there are any."""

    data: Data
    labels: Sequence[str | float | None] | None = None
    importance: Sequence[float] | None = None
    caption: str = ""
    scale: Sequence[Any] = ()
    """All possible labels, or the range of scores, so that all pictures use the same colours."""
    style: str = "auto"
    below: Sequence["Explanation"] = ()
    """Further graphs, each of which is drawn under the one before."""


def by_parts(
    model: Any, given: Any, scale: Sequence[Any], view: Callable[[Answer], Answer] = dict
) -> Explanation:
    """Explain an answer by running the model on parts of the input.

    A node's label is the answer for its subtree alone. An edge's importance is how far the score or
    probability falls when the subtree below that edge is left out.

    Args:
        model: Its answers have a ``score``, or a ``label`` and ``probabilities``.
        given: A text, a list of words or a graph.
        scale: All possible labels, or the range of scores.
        view: Reduces an answer of another form, such as a vector, to one of those two.
    """
    (given,) = model.parse([given])
    if given.num_nodes > MAX_EXPLAINED:
        raise ValueError(f"A model explains up to {MAX_EXPLAINED} nodes, got {given.num_nodes:,}.")
    if not given.num_nodes:
        return Explanation(given)
    if model.encoder.choice.learns_tree:
        return _with_learned_tree(model, given)
    edges = list(zip(*given.edge_index.tolist(), given.edge_rank.tolist(), strict=True))
    tree, given = make_graph(edges, given.words), copy.copy(given)
    if getattr(model.encoder, "features", None) is not None and not model.encoder.transforms:
        model.encoder.features.attach(given)  # A part of a sentence has no CoNLL-U columns.
    carried = {*node_keys(given), *edge_keys(given)} - {"node_y", *DERIVED_KEYS}
    carried |= {"notation", "wordless"} & set(given.keys())
    tree.update({key: given[key] for key in carried})

    every = set(range(tree.num_nodes))
    below = [{node} for node in range(tree.num_nodes)]
    for child, parent in upward_edges(tree):
        below[parent] |= below[child]
    parts = [*below, *(every - below[child] for child, _, _ in edges)]
    answers = model.predict([tree, *(prune(copy.copy(tree), nodes) for nodes in parts)])
    whole, *others = map(view, answers)
    alone, without = others[: tree.num_nodes], others[tree.num_nodes :]
    if "score" in whole:
        labels, top = [a["score"] for a in alone], whole["score"]
        caption = model.describe(answers[0])[0]
        left = [top if a["score"] is None else a["score"] for a in without]
    else:
        label = whole["label"]
        labels, top = [a["label"] for a in alone], whole["probabilities"][label]
        left = [a["probabilities"].get(label, top) for a in without]
        caption = f"{label} ({top:.2f})"
    if "node_y" in given:
        tree.tags = [""] * tree.num_nodes  # The file's class numbers would pass for the model's.
    return Explanation(tree, labels, [top - rest for rest in left], f"Prediction: {caption}", scale)


def _with_learned_tree(model: Any, given: Data) -> Explanation:
    (tree,), (answer,) = learned_trees(model, [given]), model.predict([given])
    tokens = model.encoder.reshape(given).words
    tree.words[: len(tokens)] = tokens
    return Explanation(tree, caption=f"Prediction: {model.describe(answer)[0]}")
