"""From a dependency tree to the head words of its clauses. docs/clauses.md states the rule.

It reads Universal Dependencies, version 1 or 2, and the labels of spaCy's English.
"""

from collections import defaultdict
from typing import NamedTuple

from torch_geometric.data import Data

from gtree.graph import from_heads, to_arcs
from gtree.graph.convention import heads_of
from gtree.tasks.clauses import lexicon
from gtree.transforms import AddSharedArguments

EMPTY = -1


class Clause(NamedTuple):
    """The index of each role's head word, or -1 if the clause lacks that role."""

    predicate: int
    subject: int
    object: int
    recipient: int
    negation: int


ROLES = Clause._fields
"""The names of a clause's roles: predicate, subject, object, recipient and negation."""

_SAME = {"nsubj:pass": "passive", "csubj:pass": "passive", "nsubjpass": "passive"}
_SAME |= {"csubjpass": "passive", "csubj": "nsubj", "nsubj:outer": "outer", "csubj:outer": "outer"}
_SAME |= {"aux:pass": "auxpass", "obl:agent": "agent", "nmod:agent": "agent", "dobj": "obj"}
_SAME |= {"obl:patient": "patient", "dative": "iobj", "acl:relcl": "relcl", "prep": "obl"}
_OBJECTS = "patient", "obj", "passive", "ccomp", "xcomp", "attr", "acomp", "oprd"
_NO_CLAUSE = {"aux", "auxpass", "cop", "amod", "case", "mark", "compound", "fixed", "flat", "mwe"}
_NO_CLAUSE |= {"goeswith", "reparandum", "discourse", "advmod", "det", "cc", "obl", "nmod"}
_VERBS = "VERB", "AUX"


def role_of(relation: str) -> str:
    """Map a relation to a name that is the same in UD 1, UD 2 and spaCy's English."""
    kind = relation.lower().partition(":")[0]
    return _SAME.get(relation.lower()) or _SAME.get(kind, kind)


class Tree:
    """A dependency tree or forest as lists. ``below[head][role]`` is in sentence order."""

    def __init__(self, graph: Data) -> None:
        self.words = [word.lower() for word in graph.words]
        self.tags = [tag.upper() for tag in graph.tags]
        self.roles = list(map(role_of, graph.relations))
        self.heads, self.below = heads_of(graph), _dependents(graph)

    def first(self, head: int, *roles: str) -> int:
        return _first(self.below[head], *roles)


def find_clauses(graph: Data) -> list[Clause]:
    """Return the head words of every clause in a dependency tree or forest, in text order."""
    tree = Tree(graph)
    predicates = [node for node in range(graph.num_nodes) if _is_predicate(tree, node)]
    shared = tree.below
    if any(tree.roles[node] in ("conj", "xcomp") for node in predicates):
        tags = ["VERB" if _is_predicate(tree, node) else "X" for node in range(graph.num_nodes)]
        labels = [relation.lower() for relation in graph.relations]
        shared = _dependents(
            AddSharedArguments()(from_heads(tree.heads, graph.words, tags, labels))
        )
    relative = _relative_clauses(tree)
    own = (node for node in predicates if _negated_verb(tree, node) == EMPTY)
    return [_clause(tree, node, shared[node], relative[node]) for node in own]


def _dependents(graph: Data) -> dict[int, dict[str, list[int]]]:
    below: dict[int, dict[str, list[int]]] = defaultdict(dict)
    for dependent, head, relation in sorted(to_arcs(graph)):
        below[head].setdefault(role_of(relation), []).append(dependent)
    return below


def _first(dependents: dict[str, list[int]], *roles: str) -> int:
    return next((dependents[role][0] for role in roles if role in dependents), EMPTY)


def _is_predicate(tree: Tree, node: int) -> bool:
    if tree.below[node].keys() & {"nsubj", "passive", "cop"}:
        return True
    return tree.tags[node] in _VERBS and tree.roles[node] not in _NO_CLAUSE


def _negated_verb(tree: Tree, node: int) -> int:
    """The verb below a negation that is itself a verb, as Chinese 沒有 is in GSD. Else -1."""
    if tree.words[node] not in lexicon.NEGATIONS or tree.tags[node] not in _VERBS:
        return EMPTY
    verbs = (verb for verb in tree.below[node].get("xcomp", ()) if tree.tags[verb] in _VERBS)
    return next(verbs, EMPTY)


def _relative_clauses(tree: Tree) -> list[int]:
    """For each relative clause's predicate, and each verb joined to it: that predicate. Else -1."""
    relative = [EMPTY] * len(tree.heads)
    waiting = [node for node, head in enumerate(tree.heads) if head == EMPTY]
    for node in waiting:
        head, role = tree.heads[node], tree.roles[node]
        if head != EMPTY and role in ("relcl", "acl") and tree.tags[head] not in _VERBS:
            relative[node] = node
        elif head != EMPTY and role in ("conj", "xcomp"):
            relative[node] = relative[head]
        waiting += (child for children in tree.below[node].values() for child in children)
    return relative


def _clause(tree: Tree, predicate: int, dependents: dict[str, list[int]], relative: int) -> Clause:
    parts = [
        _first(dependents, "nsubj", "agent"),
        _first(dependents, *_OBJECTS),
        _recipient(tree, predicate),
    ]
    if "expl" in dependents and "attr" in dependents:  # spaCy's "there is a dog".
        parts[:2] = dependents["attr"][0], EMPTY
    # In spaCy's trees a preposition heads its noun.
    parts = [
        node if tree.first(node, "pobj") == EMPTY else tree.first(node, "pobj") for node in parts
    ]
    if relative != EMPTY:
        parts = _with_noun(tree, predicate, relative, parts)
    subject, thing, recipient = (
        EMPTY if node in (predicate, *parts[:place]) else node for place, node in enumerate(parts)
    )
    return Clause(predicate, subject, thing, recipient, _negation(tree, predicate))


def _with_noun(tree: Tree, predicate: int, relative: int, parts: list[int]) -> list[int]:
    """Put the noun before a relative clause in the place of its pronoun, or in its gap."""
    noun, words = tree.heads[relative], tree.words
    pronouns = (
        place
        for place, node in enumerate(parts)
        if noun < node < max(relative, predicate) and words[node] in lexicon.RELATIVE_PRONOUNS
    )
    place = next(pronouns, None)
    if place is None and (place := _gap(tree, relative)) is not None:
        is_shared = place == 0 or predicate == relative  # Only a subject passes to other verbs.
        place = place if is_shared and parts[place] == EMPTY else None
    return [noun if role == place else node for role, node in enumerate(parts)]


def _gap(tree: Tree, relative: int) -> int | None:
    """The noun's role in a relative clause without a pronoun: 0 for subject, 1 for object."""
    dependents, word = tree.below[relative], tree.words[relative]
    near = [node for role, nodes in dependents.items() if role != "mark" for node in nodes]
    near += [tree.first(node, "nmod", "poss", "pobj") for node in near]
    relatives = lexicon.RELATIVE_PRONOUNS | lexicon.OTHER_RELATIVES
    if any(tree.heads[relative] < n < relative and tree.words[n] in relatives for n in near):
        return None
    if tree.roles[relative] == "acl":  # Only a participle has the noun for an argument.
        is_bare = not dependents.keys() & {"mark", "aux", "nsubj", "passive"}
        return (
            {"ng": 0, "ed": 1, "en": 1}.get(word[-2:], 1 if "agent" in dependents else None)
            if is_bare
            else None
        )
    if "nsubj" in dependents and "cop" in dependents:
        return None
    return 1 if dependents.keys() & {"nsubj", "agent", "auxpass"} else 0


def _recipient(tree: Tree, predicate: int) -> int:
    dependents, verb = tree.below[predicate], tree.words[predicate]
    for node in (*dependents.get("obl", ()), *dependents.get("nmod", ())):
        marks = [node] if "pobj" in tree.below[node] else tree.below[node].get("case", ())
        if "iobj" not in dependents and any(
            lexicon.marks_recipient(tree.words[m], verb) for m in marks
        ):
            return node
    return tree.first(predicate, "iobj")


def _negation(tree: Tree, predicate: int) -> int:
    """The predicate's negating word, or -1. In *did not eat or drink*, both verbs have one."""
    dependents, head = tree.below[predicate], tree.heads[predicate]
    if head != EMPTY and _negated_verb(tree, head) == predicate:
        return head
    clauses = [predicate]
    if tree.roles[predicate] == "conj" and not dependents.keys() & {"nsubj", "passive", "aux"}:
        joining = (*dependents.get("cc", ()), *tree.below[head].get("cc", ()))
        if any(tree.words[node] in lexicon.ALTERNATIVES for node in joining):
            clauses.append(head)
    for clause in clauses:
        near = (
            n for role in ("neg", "advmod", "aux", "cop") for n in tree.below[clause].get(role, ())
        )
        for node in sorted(near):
            is_determiner = tree.tags[node] == "DET"
            if not is_determiner and (
                tree.roles[node] == "neg" or tree.words[node] in lexicon.NEGATIONS
            ):
                return node
    return EMPTY
