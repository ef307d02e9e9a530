"""From a dependency tree to the head words of its clauses. docs/clauses.md states the rule.

It reads Universal Dependencies, version 1 or 2, and the labels of spaCy's English.
"""

from typing import NamedTuple

from torch_geometric.data import Data

from gtree.tasks.clauses import lexicon
from gtree.tasks.clauses.negation import affirms, negated_verb, negating_words, negations
from gtree.tasks.clauses.relatives import is_circumstance, resolve_relatives
from gtree.tasks.clauses.tree import EMPTY, VERBS, Tree, dependents_by_role, first
from gtree.transforms.english_verbs import ADDRESSING
from gtree.transforms.shared_arguments import shared_arcs


class Clause(NamedTuple):
    """The index of each role's head word, or -1 if the clause lacks that role."""

    predicate: int
    subject: int
    object: int
    recipient: int
    negation: int


class Modifier(NamedTuple):
    """A phrase of a clause that fills none of its roles: its preposition's words, and its head."""

    preposition: list[int]
    head: int


ROLES = Clause._fields
"""The names of a clause's roles: predicate, subject, object, recipient and negation."""

_COMPLEMENTS = "ccomp", "xcomp", "attr", "acomp", "oprd"
_MODIFIERS = "obl", "advmod", "advcl", "agent", "patient", "obj", "iobj", *_COMPLEMENTS
_NO_CLAUSE = {"aux", "auxpass", "cop", "amod", "case", "mark", "compound", "fixed", "flat", "mwe"}
_NO_CLAUSE |= {"goeswith", "reparandum", "discourse", "advmod", "det", "cc", "obl", "nmod"}


def find_clauses(graph: Data) -> list[Clause]:
    """Return the head words of every clause in a dependency tree or forest, in text order."""
    return Rule(Tree(graph)).clauses()


class Rule:
    """Reads the clauses of one tree or forest, with the arguments that the tree only implies."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self._is_predicate = tree, _predicates(tree)
        self._nouns, gaps = resolve_relatives(tree)
        arcs = [*tree.arcs, *gaps]
        self._below = dependents_by_role(arcs + shared_arcs(arcs, tree.words, self._is_predicate))

    def clauses(self) -> list[Clause]:
        predicates = [
            node
            for node, is_predicate in enumerate(self._is_predicate)
            if is_predicate and negated_verb(self.tree, node) == EMPTY
        ]
        negation = negations(self.tree, predicates)
        return [Clause(node, *self._arguments(node), negation[node]) for node in predicates]

    def modifiers(self, clause: Clause) -> list[Modifier]:
        """Return the phrases that a clause has beside its roles, whoever found those."""
        tree, predicate = self.tree, clause.predicate
        taken = {
            *clause,
            *(negating_words(tree, clause.negation) if clause.negation != EMPTY else ()),
        }
        # UD 1 labels a verb's phrases nmod. Those of a noun are part of the predicate.
        is_verbal = tree.tags[predicate] in (*VERBS, "ADJ") and "cop" not in tree.below[predicate]
        roles = (*_MODIFIERS, "nmod") if is_verbal else _MODIFIERS
        found = []
        for node in sorted(n for role in roles for n in self._below[predicate].get(role, ())):
            preposition, head = self._phrase(predicate, node)
            is_not_only = any(
                tree.word(n) in lexicon.NEGATIONS and affirms(tree, n) for n in (head - 1, head)
            )
            if head not in taken and not is_not_only:
                found.append(Modifier(preposition, head))
                taken.add(head)
        return found

    def _phrase(self, predicate: int, node: int) -> Modifier:
        """A dependent's preposition and head. For a relative pronoun, the head is its noun."""
        tree = self.tree
        is_noun_before = tree.heads[node] != predicate and tree.roles[node] not in ("agent", "iobj")
        preposition, head = ([], node) if is_noun_before else tree.preposition_and_head(node)
        if preposition == [head] and head not in self._nouns:
            preposition = []
        return Modifier(preposition, self._nouns.get(head, head))

    def _arguments(self, predicate: int) -> tuple[int, int, int]:
        """The subject, object and recipient, as they would be in an active clause."""
        tree, below, verb = self.tree, self._below[predicate], self.tree.words[predicate]
        subject, passive = first(below, "nsubj", "agent"), first(below, "passive")
        thing, recipient = first(below, "patient", "obj"), self._recipient(predicate)
        complement = first(below, *_COMPLEMENTS)
        if tree.word(thing) == "that" and is_circumstance(
            tree, self._nouns.get(thing, thing), predicate
        ):
            thing = EMPTY  # A parser's mistake in "the reason that she left".

        if "expl" in below and "attr" in below:  # spaCy's "there is a dog".
            subject, thing = below["attr"][0], EMPTY
        elif (
            passive != EMPTY
            and thing != EMPTY
            and recipient == EMPTY
            and lexicon.subject_receives(verb)
        ):
            recipient = passive
        else:
            thing = thing if passive == EMPTY else passive
            has_clause = first(below, "ccomp", "xcomp") != EMPTY
            if recipient == EMPTY and has_clause and verb in ADDRESSING:
                thing, recipient = EMPTY, thing
            thing = complement if thing == EMPTY else thing

        heads: list[int] = []
        for node in (subject, thing, recipient):
            head = EMPTY if node == EMPTY else self._phrase(predicate, node).head
            heads.append(EMPTY if head in (predicate, *heads) else head)
        return heads[0], heads[1], heads[2]

    def _recipient(self, predicate: int) -> int:
        tree = self.tree
        if "iobj" in tree.below[predicate]:
            return tree.first(predicate, "iobj")
        for node in tree.children(predicate, "obl", "nmod"):
            marks, _ = tree.preposition_and_head(node)
            if marks and lexicon.marks_recipient(tree.words[marks[0]], tree.words[predicate]):
                return node
        return EMPTY


def _predicates(tree: Tree) -> list[bool]:
    """Whether each word is a predicate. In "she is rich and famous", both adjectives are."""
    is_predicate, has_copula = [False] * len(tree.heads), set[int]()
    for node in tree.top_down:
        below, role = tree.below[node], tree.roles[node]
        is_verb = tree.tags[node] in VERBS
        shares_copula = role == "conj" and tree.heads[node] in has_copula and not is_verb
        if "cop" in below or shares_copula:
            has_copula.add(node)
        has_subject = bool(below.keys() & {"nsubj", "passive"})
        is_predicate[node] = (
            has_subject or node in has_copula or (is_verb and role not in _NO_CLAUSE)
        )
    return is_predicate
