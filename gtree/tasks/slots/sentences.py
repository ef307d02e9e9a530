"""Sentences as a slots model may see them: without a treebank's relation labels."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch_geometric.data import Data

from gtree.graph import Schedule, from_heads
from gtree.graph.convention import heads_of
from gtree.graph.plain import where
from gtree.io.text.spacy import check_text, from_text
from gtree.support.chunks import chunks
from gtree.support.progress import note
from gtree.tasks.clauses import find_clauses
from gtree.tasks.slots.folds import can_fold, parses_by_folds, was_trained_on
from gtree.tasks.slots.gold import gold_heaps, is_passive

_PART = 20_000
"""Sentences that are parsed together."""


def with_gold(
    examples: Iterable[Data],
    depth: int,
    pipeline: str | None,
    processes: int = 1,
    *,
    clauses: bool = False,
    folds: int = 0,
) -> Iterator[Data]:
    """Derive each tree's targets from its relations, and then hide those relations.

    Args:
        examples: Trees of Universal Dependencies.
        depth: The depth of the heaps, which go into the attribute ``gold``.
        pipeline: Parses the words anew. With ``None``, the gold tree is kept without relations.
        processes: How many processes parse.
        clauses: Also add ``gold_clauses``.
        folds: If the pipeline was trained on these trees, cross-validate with this many parts.
    """
    checked = map(_checked, examples)
    for trees in chunks(checked, _PART):
        seen: Iterable[Data] = map(unlabelled, trees)
        is_known = bool(folds) and pipeline is not None and was_trained_on(pipeline, trees)
        if is_known:
            trees += checked  # A fold's parser must learn from the whole treebank, not one chunk.
            if not can_fold(len(trees), folds):
                note("too few sentences for folds, so the parser reads its training text.")
        if pipeline is not None and is_known and can_fold(len(trees), folds):
            seen = parses_by_folds(trees, pipeline, folds)
        elif pipeline is not None:
            seen = from_text([t.words for t in trees], pipeline, processes=processes, cache=True)
        for tree, data in zip(trees, seen, strict=True):
            _heads(data)
            data.gold, data.passive = torch.tensor(gold_heaps(tree, depth)), is_passive(tree)
            if clauses:
                data.gold_clauses = torch.tensor(find_clauses(tree), dtype=torch.long).view(-1, 5)
            yield data.update({"source": tree.source} if "source" in tree else {})


def unlabelled(tree: Data) -> Data:
    return from_heads(_heads(tree), tree.words, [tag.upper() for tag in tree.tags])


def split_forest(forest: Data) -> list[tuple[list[int], Data]]:
    """Each tree of a forest, with the numbers that its tokens have in the forest."""
    heads, root = _heads(forest), list(range(forest.num_nodes))
    for node in Schedule(forest.edge_index, forest.num_nodes).order.flip(0).tolist():
        root[node] = node if heads[node] < 0 else root[heads[node]]
    members: dict[int, list[int]] = {}
    for node, top in enumerate(root):
        members.setdefault(top, []).append(node)
    return [(nodes, _part(forest, heads, nodes)) for nodes in members.values()]


def _part(forest: Data, heads: list[int], nodes: Sequence[int]) -> Data:
    place = {node: i for i, node in enumerate(nodes)} | {-1: -1}
    strings = ([forest[key][node] for node in nodes] for key in ("words", "tags", "relations"))
    return from_heads([place[heads[node]] for node in nodes], *strings)


def _heads(tree: Data) -> list[int]:
    heads = heads_of(tree)
    if len(heads) - heads.count(-1) < tree.num_edges or "words" not in tree or not all(tree.words):
        raise ValueError(
            f"{where(tree)}slots needs a dependency tree: each node a word, with one head at most."
        )
    return heads


def _checked(tree: Data) -> Data:
    _heads(tree)
    if not tree.num_nodes or not all(tree.relations[node] for node in tree.edge_index[0].tolist()):
        raise ValueError(
            f"{where(tree)}gold slots come from the relations (DEPREL), and some are missing."
        )
    if spacy_only := {"pobj", "acomp"}.intersection(tree.relations):
        raise ValueError(
            f"{where(tree)}gold slots need Universal Dependencies, which have no relation "
            f"'{min(spacy_only)}'."
        )
    try:
        check_text(tree.words)
    except ValueError as error:
        raise ValueError(f"{where(tree)}{error}") from None
    return tree
