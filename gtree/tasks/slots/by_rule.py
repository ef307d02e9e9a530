"""The heaps that the rule reads from a parser's tree, which answer where they beat the model's."""

from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.graph.convention import heads_of
from gtree.tasks.clauses.tree import EMPTY, Tree
from gtree.tasks.slots.baseline import COPULAS
from gtree.tasks.slots.gold import gold_heaps


def heaps_by_rule(parse: Data, depth: int) -> list[list[int]]:
    """Return :func:`gold_heaps` of a sentence with the labels of UD or of spaCy's English."""
    return gold_heaps(_headed_as_in_ud(parse), depth)


def _headed_as_in_ud(parse: Data) -> Data:
    """spaCy heads "by Al" by its preposition, and "is hot" by its copula. UD does neither."""
    if not {"pobj", "attr", "acomp"}.intersection(parse.relations):
        return parse
    tree, heads, relations = Tree(parse), heads_of(parse), list(parse.relations)
    for node in tree.top_down:
        if relations[node] == "agent" and (noun := tree.first(node, "pobj")) != EMPTY:
            heads[noun], relations[noun] = heads[node], "obl:agent"
            heads[node], relations[node] = noun, "case"
        if tree.words[node].replace("\u2019", "'") not in COPULAS:
            continue
        complement = tree.first(node, "acomp", "attr")
        if "expl" in tree.below[node] and complement != EMPTY:
            relations[complement] = "nsubj"
            continue
        if complement == EMPTY and (preposition := tree.first(node, "obl")) != EMPTY:
            complement = tree.first(preposition, "pobj")
        if complement != EMPTY:
            for child in tree.children(node):
                heads[child] = complement
            heads[complement], relations[complement] = heads[node], relations[node]
            heads[node], relations[node] = complement, "cop"
    return from_heads(heads, parse.words, parse.tags, relations)
