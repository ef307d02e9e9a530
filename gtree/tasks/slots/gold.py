"""From a tree of Universal Dependencies to gold heaps. docs/treeheap.md gives the rule."""

from collections import defaultdict

from torch_geometric.data import Data

from gtree.graph import Arc, to_arcs
from gtree.nn.heap import count_slots
from gtree.transforms.shared_arguments import shared_arcs

EMPTY = -1

_ROLES = {
    "nsubj": "subject",
    "csubj": "subject",
    "nsubj:pass": "passive subject",
    "csubj:pass": "passive subject",
    "nsubjpass": "passive subject",
    "csubjpass": "passive subject",
    "nsubj:outer": "outer subject",
    "csubj:outer": "outer subject",
    "aux:pass": "passive auxiliary",
    "auxpass": "passive auxiliary",
    "obl:agent": "agent",
    "nmod:agent": "agent",
    "obl:patient": "patient",
    "dobj": "obj",
}
_SUBJECTS = ("subject", "agent")
_OBJECTS = ("patient", "obj", "passive subject", "ccomp", "xcomp")
_PASSIVE = {"passive subject", "passive auxiliary", "agent"}
_CLAUSAL = {"subject", "passive subject", "cop"}

Dependents = dict[int, dict[str, list[int]]]
"""For each head, its dependents by role, in sentence order."""


def gold_heaps(tree: Data, depth: int = 1) -> list[list[int]]:
    """Derive a sentence's gold heaps from its tree of Universal Dependencies.

    Args:
        tree: A dependency tree with relations.
        depth: The depth of each heap. 1 gives only root, subject and object.

    Returns:
        A heap for each main predicate, as a list with the node in each slot, or -1 for an empty
            slot. :func:`slot_name` names the slots.
    """
    arcs = [arc._replace(relation=arc.relation.lower()) for arc in to_arcs(tree)]
    predicates = _predicates(tree, _dependents(arcs))
    chosen = set(predicates)
    is_verb = [node in chosen or tag in ("VERB", "AUX") for node, tag in enumerate(tree.tags)]
    shared = _dependents(arcs + shared_arcs(arcs, tree.words, is_verb))
    return [_fill(predicate, shared, tree, depth) for predicate in predicates]


def is_passive(tree: Data) -> bool:
    """Whether the first root is passive."""
    return bool(_PASSIVE & _dependents(to_arcs(tree))[int(tree.root_mask.int().argmax())].keys())


def _dependents(arcs: list[Arc]) -> Dependents:
    below: Dependents = defaultdict(dict)
    for dependent, head, relation in sorted(arcs):
        kind = relation.lower().partition(":")[0]
        role = _ROLES.get(relation.lower()) or _ROLES.get(kind, kind)
        below[head].setdefault(role, []).append(dependent)
    return below


def _predicates(tree: Data, below: Dependents) -> list[int]:
    """The first root, and then the other predicates in sentence order."""
    predicates = tree.root_mask.nonzero().flatten().tolist()
    for head in predicates:  # It grows, so that conjuncts of conjuncts are reached.
        for node in below[head].get("conj", ()):
            clausal = tree.tags[node].upper() in ("VERB", "AUX") or _CLAUSAL & below[node].keys()
            if clausal or "cop" in below[head]:
                predicates.append(node)
    return predicates[:1] + sorted(predicates[1:])


def _fill(predicate: int, below: Dependents, tree: Data, depth: int) -> list[int]:
    heap = [predicate] + [EMPTY] * (count_slots(depth) - 1)
    clauses = [0]
    for slot in clauses:  # It grows, from the top down.
        dependents = below[heap[slot]]
        for child, roles in ((2 * slot + 1, _SUBJECTS), (2 * slot + 2, _OBJECTS)):
            node = next((dependents[role][0] for role in roles if role in dependents), EMPTY)
            if child < len(heap) and node not in heap:
                heap[child] = node
                if tree.relations[node].lower().startswith(("csubj", "ccomp", "xcomp")):
                    clauses.append(child)
    return heap
