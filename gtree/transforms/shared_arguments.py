"""Arcs for the arguments that two verbs share."""

from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import Arc, Schedule, from_arcs, root_mask, to_arcs
from gtree.transforms.require import require
from gtree.transforms.resize import edge_keys, pad

# spaCy's English labels, and those of Universal Dependencies.
_SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
_OBJECTS = {"dobj", "obj"}
_CONTROLLERS = {"dobj", "obj", "iobj", "dative"}
_AUXILIARIES = {"auxpass", "aux:pass"}
_VERBS = {"VERB", "AUX"}


class AddSharedArguments(BaseTransform):
    """Adds arcs for the subjects and objects that verbs share, which turns a tree into a DAG.

    - A conjoined verb without a subject gets the subject of the verb that it is conjoined to:
      *she* sang and danced.
    - A conjoined verb without an object gets that other verb's object, if the object follows both
      verbs: she wrote and sang *the song*.
    - A controlled verb (``xcomp``) without a subject gets its head's object, or else its head's
      subject: we asked *him* to leave; *he* wants to leave.

    An argument that one rule adds can be passed on by the next. The rules read only tags and
    relations, so they misread "promised him to leave". Old edges keep their numbers, and the labels
    are stored as by :func:`gtree.graph.from_arcs`. Apply this before :class:`Vocabulary`.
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
        below: list[list[Arc]] = [[] for _ in range(data.num_nodes)]
        for arc in arcs:
            below[arc.head].append(arc)
        # Each word's first subject, object and controller, found once and then handed down.
        roles = [
            [_first(incoming, kinds) for kinds in (_SUBJECTS, _OBJECTS, _CONTROLLERS)]
            for incoming in below
        ]

        for edge in Schedule(data.edge_index, data.num_nodes).edge_order.flip(0).tolist():
            verb, head, relation = arcs[edge]
            kind = relation.partition(":")[0]
            if kind not in ("conj", "xcomp") or data.tags[verb] not in _VERBS:
                continue
            subject, obj, controller = roles[head]
            verb_subject, verb_object, verb_controller = roles[verb]
            if kind == "xcomp":
                subject, obj = controller or subject, None
            if subject and not verb_subject:
                label = _subject_relation(subject, kind, below[verb])
                verb_subject = Arc(subject.dependent, verb, label)
                arcs.append(verb_subject)
            if obj and not verb_object and obj.dependent > max(verb, head):
                verb_object = verb_controller = obj._replace(head=verb)
                arcs.append(verb_object)
            roles[verb] = [verb_subject, verb_object, verb_controller]

        dag = from_arcs(arcs, data.words, data.tags)
        for root in roots:
            dag.relations[root] = data.relations[root]
        pad(data, edge_keys(data), len(arcs) - data.num_edges)
        return data.update(dag)


def _first(arcs: list[Arc], kinds: set[str]) -> Arc | None:
    return min((arc for arc in arcs if arc.relation.partition(":")[0] in kinds), default=None)


def _subject_relation(subject: Arc, kind: str, verb_arcs: list[Arc]) -> str:
    """Passive if the verb has a passive auxiliary; else a conjunct keeps the first verb's label."""
    auxiliaries = {arc.relation for arc in verb_arcs if arc.relation.startswith("aux")}
    if auxiliaries & _AUXILIARIES:
        return "nsubjpass" if "auxpass" in auxiliaries else "nsubj:pass"
    return subject.relation if kind == "conj" and not auxiliaries else "nsubj"
