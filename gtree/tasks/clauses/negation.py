"""Which words negate a clause."""

from collections.abc import Sequence

from gtree.tasks.clauses import lexicon
from gtree.tasks.clauses.tree import EMPTY, VERBS, Tree


def negations(tree: Tree, predicates: Sequence[int]) -> dict[int, int]:
    """Return the negating word, or -1, of each predicate. These must be in sentence order."""
    joints, found = _joints(tree), dict[int, int]()
    for predicate in predicates:
        before, conjunction = joints.get(predicate, (EMPTY, EMPTY))
        found[predicate] = _own_negation(tree, predicate)
        if found[predicate] != EMPTY:
            continue
        has_own_start = tree.below[predicate].keys() & {"nsubj", "passive", "aux", "auxpass", "cop"}
        if tree.word(conjunction) in lexicon.NEGATIVE_CONJUNCTIONS:
            found[predicate] = conjunction
        elif tree.word(conjunction) == "or" and not has_own_start:  # "did not eat or drink"
            found[predicate] = found.get(before, EMPTY)
    return found


def negating_words(tree: Tree, negation: int) -> range:
    """Return all the words of a negation, such as *no longer* or *by no means*."""
    if _is_negative_phrase(tree, negation):
        return range(negation - 1, negation + 2)
    following = tree.word(negation + 1)
    is_pair = tree.heads[negation] == negation + 1 and following in lexicon.NEGATIVE_ADVERBS
    is_pair |= (tree.words[negation], following) in (
        ("no", "longer"),
        ("instead", "of"),
        ("rather", "than"),
    )
    return range(negation, negation + 1 + is_pair)


def negated_verb(tree: Tree, node: int) -> int:
    """The verb below a negation that is itself a verb, as Chinese 沒有 is in GSD. Else -1."""
    if tree.words[node] not in lexicon.NEGATIONS or tree.tags[node] not in VERBS:
        return EMPTY
    return next((n for n in tree.children(node, "xcomp") if tree.tags[n] in VERBS), EMPTY)


def affirms(tree: Tree, node: int) -> bool:
    """Whether a negating word negates nothing, as in *not only* and *whether or not*."""
    if tree.word(node + 1) in lexicon.ONLY and tree.tags[node + 1] != "ADJ":
        return tree.word(node + 2) != "yet"
    return [tree.word(node + step) for step in (-2, -1, 0)] == ["whether", "or", "not"]


def _own_negation(tree: Tree, predicate: int) -> int:
    head = tree.heads[predicate]
    if (
        head != EMPTY
        and tree.words[head] in lexicon.NEGATIONS
        and negated_verb(tree, head) == predicate
    ):
        return head
    near = tree.children(predicate, "neg", "advmod", "aux", "cop", "preconj", "cc")
    for auxiliary in tree.children(predicate, "aux", "auxpass", "cop"):
        near += tree.children(auxiliary, "neg", "advmod")
    for adverb in tree.children(predicate, "advmod"):
        if tree.words[adverb] in lexicon.NEGATIVE_ADVERBS and "obl" not in tree.below[adverb]:
            near += tree.children(adverb, "neg", "advmod", "det")
    for node in sorted(near):
        if _negates(tree, node, predicate) and not affirms(tree, node):
            return node
    for phrase in tree.children(predicate, "obl", "nmod"):
        if _is_negative_phrase(tree, before_noun := tree.preposition_and_head(phrase)[1] - 1):
            return before_noun
    if tree.tags[predicate] not in VERBS:  # "She is without fear" is about its preposition.
        return EMPTY
    marks, _ = tree.preposition_and_head(head if tree.roles[predicate] == "pcomp" else predicate)
    return next((n for n in marks if tree.words[n] in lexicon.NEGATIVE_PREPOSITIONS), EMPTY)


def _negates(tree: Tree, node: int, predicate: int) -> bool:
    word, role = tree.words[node], tree.roles[node]
    if role in ("cc", "preconj"):  # A later conjunction belongs to a later verb.
        return node < predicate and word in lexicon.NEGATIONS | lexicon.NEGATIVE_CONJUNCTIONS
    if tree.tags[node] == "DET" and tree.word(node + 1) not in lexicon.NEGATIVE_ADVERBS:
        return False  # In "he is no cook" it is part of the phrase.
    return role == "neg" or word in lexicon.NEGATIONS


def _is_negative_phrase(tree: Tree, middle: int) -> bool:
    return " ".join(tree.word(middle + step) for step in (-1, 0, 1)) in lexicon.NEGATIVE_PHRASES


def _joints(tree: Tree) -> dict[int, tuple[int, int]]:
    """For each conjunct but the first: the conjunct before it, and the conjunction that joins them.

    In "eat, drink or smoke", that is *or* for both *drink* and *smoke*. UD 2 attaches a conjunction
    to the word after it, and UD 1 and spaCy to a word before it.
    """
    lists: dict[int, list[int]] = {}
    start = list(range(len(tree.heads)))
    for node in tree.top_down:
        if tree.roles[node] in ("conj", "cc") and tree.heads[node] != EMPTY:
            start[node] = start[tree.heads[node]]
            lists.setdefault(start[node], [start[node]]).append(node)
    joints = {}
    for members in lists.values():
        conjunction, later = EMPTY, EMPTY
        for node in sorted(members, reverse=True):
            if tree.roles[node] == "cc":
                conjunction = node
                continue
            if later != EMPTY:
                joints[later] = node, conjunction
            later = node
    return joints
