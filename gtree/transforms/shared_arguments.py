"""Arcs for the arguments that two verbs share."""

from collections.abc import Sequence

from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import Arc, from_arcs, root_mask, to_arcs
from gtree.transforms import english_verbs
from gtree.transforms.require import require
from gtree.transforms.resize import edge_keys, pad

# spaCy's English labels, and those of Universal Dependencies.
_PASSIVE_SUBJECTS = {"nsubjpass", "csubjpass", "nsubj:pass", "csubj:pass"}
_SUBJECTS = {"nsubj", "csubj"} | _PASSIVE_SUBJECTS
_OBJECTS = {"dobj", "obj"}
_CONTROLLERS = {"dobj", "obj", "iobj", "dative"}
_PASSIVE_MARKS = {"auxpass", "aux:pass", "agent", "obl:agent", "nmod:agent"}
_ONLY_IN_SPACY = {"nsubjpass", "auxpass", "agent", "dobj", "acomp", "attr", "oprd", "pobj"}
_LINKS = {"conj", "xcomp", "acomp", "oprd"}
_VERBS = {"VERB", "AUX"}
_PRESENT_OF_BE = {"am", "is", "are", "'m", "'s", "'re"}
"""A participle shares these: "is clean and run well". After *was* it may be a past tense."""


class AddSharedArguments(BaseTransform):
    """Adds arcs for the subjects and objects that verbs share, which turns a tree into a DAG.

    - A conjoined verb without a subject gets the subject of the verb that it is conjoined to:
      *she* sang and danced.
    - A conjoined verb without an object gets that other verb's object, if the object follows both
      verbs: she wrote and sang *the song*.
    - A controlled verb (``xcomp``) without a subject gets its head's object, or else its head's
      subject: we asked *him* to leave; *he* wants to leave.

    An argument that one rule adds can be passed on by the next. A subject's relation is active or
    passive as its new verb is. Old edges keep their numbers, and the labels are stored as by
    :func:`gtree.graph.from_arcs`. Apply this before :class:`Vocabulary`.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words", "tags", "relations")
        if "edge_type" in data:
            raise ValueError(
                "Apply AddSharedArguments before Vocabulary, so that the new arcs get an edge_type."
            )
        roots = root_mask(data.edge_index, data.num_nodes).nonzero().flatten().tolist()
        if data.num_edges + len(roots) != data.num_nodes:
            raise ValueError("AddSharedArguments takes a tree or forest, but this is a DAG.")
        arcs = to_arcs(data)
        arcs += shared_arcs(arcs, data.words, [tag in _VERBS for tag in data.tags])

        dag = from_arcs(arcs, data.words, data.tags)
        for root in roots:
            dag.relations[root] = data.relations[root]
        pad(data, edge_keys(data), len(arcs) - data.num_edges)
        return data.update(dag)


def shared_arcs(arcs: Sequence[Arc], words: Sequence[str], is_verb: Sequence[bool]) -> list[Arc]:
    """Return the arcs that :class:`AddSharedArguments` adds to these."""
    below: list[list[Arc]] = [[] for _ in words]
    for arc in arcs:
        below[arc.head].append(arc)
    links = [arc for arc in arcs if _kind(arc) in _LINKS]
    linked = {arc.dependent for arc in links}
    # Each word's first subject, object and controller, found once and then handed down.
    roles = [[_subject(own), _first(own, _OBJECTS), _first(own, _CONTROLLERS)] for own in below]
    with_be = {node for node, word in enumerate(words) if word.lower() in _PRESENT_OF_BE}
    with_be |= {arc.head for arc in arcs if arc.relation == "cop" and arc.dependent in with_be}
    is_spacy = any(arc.relation in _ONLY_IN_SPACY for arc in arcs)

    added = []
    waiting = [arc for arc in links if arc.head not in linked]
    for link in waiting:  # It grows, from the top down.
        verb, head, is_conjoined = link.dependent, link.head, _kind(link) == "conj"
        waiting += (arc for arc in below[verb] if _kind(arc) in _LINKS)
        subject, obj, controller = roles[head]
        own_subject, own_object, own_controller = roles[verb]
        if not is_conjoined:
            obj = None
            if controller and words[head].lower() not in english_verbs.PROMISING:
                subject = controller
        if obj and not own_object and obj.dependent > max(verb, head):
            own_object = own_controller = obj._replace(head=verb)
            added += [own_object] if is_verb[verb] else []
        if subject and not own_subject:
            relations = {arc.relation for arc in below[verb]}
            label = subject.relation if subject.relation in ("expl", "csubj") else "nsubj"
            shares_be = is_conjoined and (subject.relation in _PASSIVE_SUBJECTS or head in with_be)
            if _is_passive(
                words[verb].lower(), relations, conjoined=is_conjoined, shares_be=shares_be
            ):
                label = "nsubjpass" if is_spacy else "nsubj:pass"
            own_subject = Arc(subject.dependent, verb, label)
            added += [own_subject] if is_verb[verb] else []
        roles[verb] = [own_subject, own_object, own_controller]
    return added


def _kind(arc: Arc) -> str:
    return arc.relation.partition(":")[0]


def _first(arcs: list[Arc], kinds: set[str]) -> Arc | None:
    return min((arc for arc in arcs if _kind(arc) in kinds), default=None)


def _subject(arcs: list[Arc]) -> Arc | None:
    """In "the plan is to go and see", the outer subject *plan* neither goes nor sees."""
    inner = [arc for arc in arcs if not arc.relation.endswith(":outer")]
    return _first(inner, _SUBJECTS) or _first(inner, {"expl"})


def _is_passive(verb: str, relations: set[str], *, conjoined: bool, shares_be: bool) -> bool:
    """Whether a verb without a subject is passive.

    Args:
        verb: The word, in lower case.
        relations: Those of its dependents.
        conjoined: False for a controlled verb.
        shares_be: Whether the verb that it is conjoined to has a *be* that could serve both.
    """
    if relations & _PASSIVE_MARKS:
        return True
    if relations & {"aux", "cop"}:
        return False
    has_object = bool(relations & _OBJECTS)
    if not verb.isascii():  # The word lists are English.
        return shares_be and not has_object
    if not english_verbs.may_be_participle(verb) or verb in english_verbs.INTRANSITIVE:
        return False
    if not conjoined:  # "She had it repaired", but not "She wants to put it away".
        return "mark" not in relations and not has_object
    if not shares_be or english_verbs.is_participle(verb):
        return shares_be
    if has_object:
        return verb in english_verbs.KEEPING_AN_OBJECT
    return "ccomp" not in relations or verb in english_verbs.ADDRESSING
