"""From the head words of a clause to whole phrases."""

from gtree.tasks.clauses.negation import negating_words
from gtree.tasks.clauses.rule import Clause
from gtree.tasks.clauses.tree import EMPTY, VERBS, Tree

Span = tuple[int, int]
"""The first word, and the one past the last."""

_OF_ANY_PREDICATE = {"compound", "prt", "flat", "fixed", "goeswith", "mwe", "name"}
_OF_A_NOUN = _OF_ANY_PREDICATE | {"det", "amod", "nummod", "nmod", "poss", "case", "clf"}
_OF_A_CLAUSE = {"nsubj", "passive", "outer", "cop", "aux", "auxpass", "mark", "expl", "advcl"}
_OF_A_CLAUSE |= {"parataxis", "obl", "discourse", "vocative", "neg", "advmod"}
_LEADING = {"case", "mark", "cc", "punct"}


class Phrases:
    """Finds the words that go with a head in one tree or forest."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._reach = [(node, node + 1) for node in range(len(tree.heads))]
        for node in reversed(tree.top_down):
            if (head := tree.heads[node]) != EMPTY:
                spans = self._reach[head], self._reach[node]
                self._reach[head] = min(span[0] for span in spans), max(span[1] for span in spans)

    def of(self, clause: Clause) -> list[Span | None]:
        """A span for each of the clause's roles."""
        arguments = (
            None if n == EMPTY else self.argument(n, clause.predicate) for n in clause[1:4]
        )
        negation = None
        if clause.negation != EMPTY:
            words = negating_words(self.tree, clause.negation)
            negation = words.start, words.stop
        return [self._predicate(clause), *arguments, negation]

    def _predicate(self, clause: Clause) -> Span:
        """A verb with its particles, or a noun or adjective with its modifiers."""
        tree, node = self.tree, clause.predicate
        shares_copula = tree.roles[node] == "conj" and tree.tags[node] not in VERBS
        roles = _OF_A_NOUN if shares_copula or "cop" in tree.below[node] else _OF_ANY_PREDICATE
        return self._around(node, {c for c in self.tree.children(node) if tree.roles[c] in roles})

    def argument(self, node: int, predicate: int) -> Span:
        """The word's subtree, less the predicate's clause and a leading preposition or such."""
        tree, children = self.tree, self.tree.children(node)
        kept = {c for c in children if not self._reach[c][0] <= predicate < self._reach[c][1]}
        if len(kept) < len(children):  # The noun before a relative clause.
            kept = {c for c in kept if tree.roles[c] not in _OF_A_CLAUSE}
        kept = {c for c in kept if (c < predicate) == (node < predicate)}
        for child in children:
            if child not in kept:
                continue
            if child > node or tree.roles[child] not in _LEADING or tree.tags[child] == "PART":
                break
            kept.discard(child)
        start, end = self._around(node, kept)
        while end - 1 > node and tree.roles[end - 1] == "punct" and not _closes(tree, start, end):
            end -= 1
        return start, end

    def _around(self, node: int, kept: set[int]) -> Span:
        """The span of a word and its ``kept`` dependents, up to the first that is not kept."""
        start, end, children = node, node + 1, self.tree.children(node)
        for child in (c for c in reversed(children) if c < node):
            if child not in kept:
                break
            start = min(start, self._reach[child][0])
        for child in (c for c in children if c > node):
            if child not in kept:
                break
            end = max(end, self._reach[child][1])
        return start, end


def _closes(tree: Tree, start: int, end: int) -> bool:
    """Whether the span's last mark closes a bracket or quotation that opens within it."""
    opening = {
        ")": "(",
        "]": "[",
        '"': '"',
        "\u201d": "\u201c",
        "\u300d": "\u300c",
        "\u300b": "\u300a",
    }
    return opening.get(tree.words[end - 1]) in tree.words[start : end - 1]
