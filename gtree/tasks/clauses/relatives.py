"""The place that the noun before a relative clause has within that clause."""

from typing import NamedTuple

from gtree.graph import Arc
from gtree.tasks.clauses import lexicon
from gtree.tasks.clauses.tree import EMPTY, VERBS, Tree
from gtree.transforms import english_verbs


class Relatives(NamedTuple):
    """What the relative clauses of a tree leave unsaid.

    Attributes:
        nouns: The noun for which a word stands: a relative pronoun, or the *in* of "the house she
            lives in".
        arcs: An arc from the noun to its verb, where no word stands for it: "the book I read".
    """

    nouns: dict[int, int]
    arcs: list[Arc]


def resolve_relatives(tree: Tree) -> Relatives:
    """Find each noun's place in the relative clause or participle that modifies it."""
    found, has_pronoun = Relatives({}, []), set[int]()
    # For each word in such a clause: the clause's predicate, and the nearest verb conjoined to it.
    within: dict[int, tuple[int, int]] = {}
    for node in tree.top_down:
        head, role = tree.heads[node], tree.roles[node]
        if head != EMPTY and role in ("relcl", "acl") and tree.tags[head] not in VERBS:
            within[node] = node, node
        elif head in within:
            clause, verb = within[head]
            within[node] = clause, node if role == "conj" and head == verb else verb
        else:
            continue
        clause, verb = within[node]
        if tree.heads[clause] < node <= verb and _is_pronoun(tree, node, clause):
            if role != "pobj" or tree.tags[head] not in VERBS:  # Else its preposition is apart.
                has_pronoun.add(clause)
            if tree.words[node] != "whose":
                found.nouns[node] = tree.heads[clause]

    for clause in (node for node, (top, _) in within.items() if node == top):
        if clause not in has_pronoun and (gap := _gap(tree, clause)):
            verb, relation = gap
            if relation == "stranded":
                found.nouns[verb] = tree.heads[clause]
            else:
                found.arcs.append(Arc(tree.heads[clause], verb, relation))
    return found


def is_circumstance(tree: Tree, noun: int, verb: int) -> bool:
    """Whether the noun says when, where, how or why, as in "the day she left"."""
    takes_it = tree.words[verb] in lexicon.TAKING_A_CIRCUMSTANCE
    return tree.words[noun] in lexicon.CIRCUMSTANCES and not takes_it


def _is_pronoun(tree: Tree, node: int, clause: int) -> bool:
    if tree.words[node] == "whose":
        return True
    if tree.roles[clause] == "acl" and "mark" in tree.below[clause]:  # "the fact that that is so"
        return False
    is_argument = tree.roles[node] not in ("mark", "det", "case", "fixed")
    return is_argument and tree.words[node] in lexicon.RELATIVE_PRONOUNS


def _gap(tree: Tree, clause: int) -> tuple[int, str] | None:
    """The verb that lacks the noun and the relation that it would have; or its preposition."""
    below, word, noun = tree.below[clause], tree.words[clause], tree.heads[clause]
    has_subject = bool(below.keys() & {"nsubj", "passive", "expl"})
    is_infinitive = any(tree.words[n] == "to" for n in tree.children(clause, "mark", "aux"))
    if tree.roles[clause] == "acl":  # Only a participle has the noun for an argument.
        if has_subject or below.keys() & {"mark", "aux"}:
            return None
        if "agent" in below or english_verbs.may_be_participle(word) or word.endswith("en"):
            return clause, "nsubj" if word in english_verbs.INTRANSITIVE else "nsubj:pass"
        return (
            (clause, "nsubj:pass" if "auxpass" in below else "nsubj")
            if word.endswith("ng")
            else None
        )
    if not has_subject and not is_infinitive:
        return clause, "nsubj:pass" if below.keys() & {"auxpass", "agent"} else "nsubj"

    verbs = [clause]  # In "the book she wanted to read", the gap is in the last one.
    for verb in verbs:
        verbs += [n for n in tree.children(verb, "xcomp", "ccomp", "acomp") if n > verb][:1]
    for verb in verbs:
        for node in tree.children(verb):
            if tree.is_stranded(node):
                return node, "stranded"
    for verb in verbs[1:]:  # "the man she said left"
        if tree.roles[verb] == "ccomp" and not tree.below[verb].keys() & {
            "nsubj",
            "passive",
            "expl",
            "mark",
        }:
            return verb, "nsubj:pass" if "auxpass" in tree.below[verb] else "nsubj"
    open_verbs = [verb for verb in verbs if _lacks_object(tree, verb)]
    if open_verbs and not is_circumstance(tree, noun, open_verbs[-1]):
        return open_verbs[-1], "obj"
    if tree.words[noun] in lexicon.CIRCUMSTANCES:
        return clause, "obl"
    return None if has_subject else (clause, "nsubj")  # "the first to arrive"


def _lacks_object(tree: Tree, verb: int) -> bool:
    below, word = tree.below[verb], tree.words[verb]
    if tree.tags[verb] != "VERB" or below.keys() & {"obj", "ccomp", "cop", "attr"}:
        return False
    if below.keys() & {"passive", "auxpass"}:  # "the book she was given"
        return word in english_verbs.GIVING | english_verbs.KEEPING_AN_OBJECT
    return word not in lexicon.WITHOUT_OBJECT
