"""A dependency tree with labels that are the same for UD 1, UD 2 and spaCy's English."""

from collections import defaultdict
from collections.abc import Iterable

from torch_geometric.data import Data

from gtree.graph import Arc, to_arcs
from gtree.graph.convention import heads_of

EMPTY = -1
VERBS = "VERB", "AUX"

Dependents = dict[str, list[int]]
"""A word's dependents by role, each list in sentence order."""

_SAME = {"nsubj:pass": "passive", "csubj:pass": "passive", "nsubjpass": "passive"}
_SAME |= {"csubjpass": "passive", "csubj": "nsubj", "nsubj:outer": "outer", "csubj:outer": "outer"}
_SAME |= {"aux:pass": "auxpass", "obl:agent": "agent", "nmod:agent": "agent", "dobj": "obj"}
_SAME |= {"obl:patient": "patient", "dative": "iobj", "acl:relcl": "relcl", "prep": "obl"}
_SAME |= {"npadvmod": "obl", "cc:preconj": "preconj"}
_PREPOSITIONS = "at", "for", "from", "in", "of", "on", "to", "with"
"""A tagger may take these for adverbs where no noun follows."""


def role_of(relation: str) -> str:
    """Map a relation to a name that is the same in UD 1, UD 2 and spaCy's English."""
    kind = relation.lower().partition(":")[0]
    return _SAME.get(relation.lower()) or _SAME.get(kind, kind)


def dependents_by_role(arcs: Iterable[Arc]) -> dict[int, Dependents]:
    below: dict[int, Dependents] = defaultdict(dict)
    for dependent, head, relation in sorted(arcs):
        below[head].setdefault(role_of(relation), []).append(dependent)
    return below


def first(dependents: Dependents, *roles: str) -> int:
    """Return the first dependent in the first of these roles that has one, or -1."""
    return next((dependents[role][0] for role in roles if role in dependents), EMPTY)


class Tree:
    """A dependency tree or forest as lists, with its words in lower case."""

    def __init__(self, graph: Data) -> None:
        self.words = [word.lower() for word in graph.words]
        self.tags = [tag.upper() for tag in graph.tags]
        self.roles = list(map(role_of, graph.relations))
        self.arcs = [arc._replace(relation=arc.relation.lower()) for arc in to_arcs(graph)]
        self.heads, self.below = heads_of(graph), dependents_by_role(self.arcs)
        self.top_down = [node for node, head in enumerate(self.heads) if head == EMPTY]
        for node in self.top_down:
            self.top_down += self.children(node)

    def children(self, head: int, *roles: str) -> list[int]:
        """Return the dependents in these roles, or in any, in sentence order."""
        below = self.below[head]
        return sorted(child for role in roles or below for child in below.get(role, ()))

    def first(self, head: int, *roles: str) -> int:
        return first(self.below[head], *roles)

    def word(self, node: int) -> str:
        """Return a word, or ``""`` past either end."""
        return self.words[node] if 0 <= node < len(self.words) else ""

    def preposition_and_head(self, node: int) -> tuple[list[int], int]:
        """Split a phrase such as *out of the house* into its preposition's words and its head.

        In UD the noun heads the phrase, and in spaCy's trees the preposition does. A preposition
        whose noun stands elsewhere, as in *the house she lives in*, is its own head.
        """
        marks, head = list[int](), node
        while (below := self._governed(head)) != EMPTY:
            parts = self.children(head, "pcomp", "advmod")  # "because of", "instead of"
            marks += [head, *(n for n in parts if n != below and self._is_part(n, head))]
            head = below
        if not marks and self.is_stranded(node):
            return [node], node
        for mark in self.children(head, "case", "mark"):
            is_left_behind = head < self.heads[head] < mark  # "the house that she lives in"
            if (mark < head or is_left_behind) and self.tags[mark] != "PART":
                marks += [mark, *self.children(mark, "fixed", "mwe")]
        return sorted(marks), head

    def is_stranded(self, node: int) -> bool:
        """Whether this is a preposition that follows its verb and has no noun."""
        return (
            (self.tags[node] == "ADP" or self.words[node] in _PREPOSITIONS)
            and self.roles[node] in ("obl", "nmod", "advmod", "iobj")
            and not self.below[node].keys() - {"punct"}
            and self.heads[node] < node
        )

    def _governed(self, node: int) -> int:
        """What one of spaCy's prepositions governs: a noun, a verb or a second preposition."""
        if self.roles[node] not in ("obl", "agent", "iobj", "pcomp"):
            return EMPTY
        is_pair = self.tags[node] == self.tags[self.first(node, "obl")] == "ADP"
        return self.first(node, "pobj", "pcomp", *(["obl"] if is_pair else []))

    def _is_part(self, node: int, preposition: int) -> bool:
        return self.roles[node] == "pcomp" or (self.words[node], node) == (
            "instead",
            preposition - 1,
        )
