"""What a trained model makes of a sentence, as a scene."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from torch_geometric.data import Data

from gtree import expressions
from gtree.graph import from_heads, make_graph
from gtree.graph.spans import upward_edges
from gtree.tasks import Classifier, PhraseParser, Regressor, Slots, Solver, Tagger, Task
from gtree.tasks.base import tokens
from gtree.tasks.scored import score_text
from gtree.transforms.resize import prune
from gtree.viz.scene import Scene

MAX_EXPLAINED = 500
"""Nodes. The model runs twice for each."""


def explain(model: Task, given: Any) -> Scene:
    if isinstance(model, Slots):
        return heap_scene(model.predict([given])[0]["heaps"])
    if isinstance(model, PhraseParser):
        (tree,) = model.parse([given])
        return Scene(tree, caption="No parse: this is a fallback tree." * tree.fallback)
    if isinstance(model, Solver):
        (answer,) = model.predict([given])
        if answer["prefix"] is None:
            return Scene(make_graph([], []))
        tree = expressions.parse(answer["prefix"], "prefix")
        return Scene(tree, caption=model.describe(answer)[0])
    if isinstance(model, Tagger):
        reparsed = isinstance(given, Data) and model.head["trees"] == "parsed"
        (tree,) = model.parse([tokens(given) if reparsed else given])
        found = model.predict([tree if isinstance(given, Data) else given])[0]["labels"]
        tree = copy.copy(tree).update({"tags": found + tree.tags[len(found) :]})
        return Scene(tree, found + [None] * (tree.num_nodes - len(found)), scale=model.labels)
    if not isinstance(model, Classifier | Regressor) or len(model.inputs) > 1:
        raise ValueError(
            f"A model of the task {model.name} cannot be drawn. Leave it out to see the trees."
        )
    (tree,) = model.parse([given])
    if tree.num_nodes > MAX_EXPLAINED:
        raise ValueError(f"A model explains up to {MAX_EXPLAINED} nodes, got {tree.num_nodes:,}.")
    return _by_parts(model, tree) if tree.num_nodes else Scene(tree)


def heap_scene(heaps: Iterable[Mapping[str, Mapping[str, Any]]]) -> Scene:
    """From the ``heaps`` of a slots model's answer."""
    heads, words, tags = list[int](), [], []
    for heap in heaps:
        nodes: dict[str, int] = {}
        for name, slot in heap.items():
            above, _, role = name.rpartition(".")
            nodes[name] = len(heads)
            heads.append(-1 if name == "root" else nodes[above or "root"])
            words.append(slot["word"] or "-")
            tags.append(f"{role} {slot['probability']:.2f}")
    return Scene(from_heads(heads, words, tags), style="tree")


def _by_parts(model: Classifier | Regressor, given: Data) -> Scene:
    """A node's label is that of its subtree alone. An edge matters as much as leaving that out."""
    edges = list(zip(*given.edge_index.tolist(), given.edge_rank.tolist(), strict=True))
    tree = make_graph(edges, given.words, given.tags, given.relations)
    tree.update({"edge_relation": given.edge_relation} if "edge_relation" in given else {})
    below = [{node} for node in range(tree.num_nodes)]
    for child, parent in upward_edges(tree):
        below[parent] |= below[child]
    whole, *others = model.predict(
        [
            tree,
            *(_only(tree, nodes) for nodes in below),
            *(_only(tree, set(range(tree.num_nodes)) - below[child]) for child, _, _ in edges),
        ]
    )
    alone, without = others[: tree.num_nodes], others[tree.num_nodes :]
    if "score" in whole:
        labels, top, caption = (
            [a["score"] for a in alone],
            whole["score"],
            score_text(whole["score"]),
        )
        left = [top if a["score"] is None else a["score"] for a in without]
    else:
        label = whole["label"]
        labels, top = [a["label"] for a in alone], whole["probabilities"][label]
        left, caption = (
            [a["probabilities"].get(label, top) for a in without],
            f"{label} ({top:.2f})",
        )
    if "node_y" in given:
        tree.tags = [""] * tree.num_nodes  # The file's class numbers would pass for the model's.
    return Scene(
        tree, labels, [top - rest for rest in left], f"Prediction: {caption}", _scale(model)
    )


def _scale(model: Classifier | Regressor) -> list[Any]:
    if isinstance(model, Classifier):
        return model.labels
    return [model.head["mean"] + reach * model.head["spread"] for reach in (-2, 2)]


def _only(tree: Data, nodes: set[int]) -> Data:
    return prune(copy.copy(tree), nodes)
