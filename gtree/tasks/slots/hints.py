"""What the rules find in a parser's tree, as an input that the model learns to correct."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.tasks.clauses import ROLES, find_clauses
from gtree.tasks.slots.gold import gold_heaps

_SLOTS = 15
"""Lower slots than these share the last one's hint."""
_NONE, _FURTHER, _CLAUSE, _FIRST_SLOT = range(4)
_FIRST_ROLE = _FIRST_SLOT + _SLOTS
HINTS = _FIRST_ROLE + len(ROLES)


def hint_ids(tree: Data, depth: int, roots: Sequence[int | None], clauses: Sequence[int]) -> Tensor:
    """Return three hints for each node of the graph that :func:`readings` makes.

    The first is the word's slot or role by the rule, for the predicate of its reading. The others
    say whether the rule takes the word for a further main predicate, and for a clause's predicate.
    """
    heaps, by_rule = gold_heaps(tree, depth), find_clauses(tree)
    heap_of = {None: heaps[0]} | {heap[0]: heap for heap in heaps}
    clause_of = {clause.predicate: clause for clause in by_rule}
    places = [
        {node: _FIRST_SLOT + min(slot, _SLOTS - 1) for slot, node in enumerate(heap)}
        for heap in (heap_of.get(root, ()) for root in roots)
    ]
    places += (
        {node: _FIRST_ROLE + role for role, node in enumerate(clause_of.get(predicate, ()))}
        for predicate in clauses
    )
    further = {heap[0] for heap in heaps[1:]}
    rows = [
        [place.get(node, _NONE), _FURTHER * (node in further), _CLAUSE * (node in clause_of)]
        for place in places
        for node in range(tree.num_nodes)
    ]
    return torch.tensor(rows, dtype=torch.long).view(-1, 3)
