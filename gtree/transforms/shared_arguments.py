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
    """Turns a dependency tree into a DAG in which each verb has its arguments as children.

    - A conjoined verb with no subject takes that of the verb it is conjoined to:
      *she* sang and danced.
    - If it has no object, it takes one of that verb's that stands after both.
    - A controlled verb (``xcomp``) with no subject takes its head's object, or else its head's
      subject: we asked *him* to leave; *he* wants to leave.

    The rules chain, and read only tags and relations, so they misread "promised him to leave".
    Old edges keep their numbers. Apply this before :class:`Vocabulary`; the result is as
    :func:`gtree.graph.from_arcs` gives it.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words", "tags", "relations")
        if "edge_type" in data:
            raise ValueError("Apply AddSharedArguments before Vocabulary, which types its arcs.")
        roots = root_mask(data.edge_index, data.num_nodes).nonzero().flatten().tolist()
        if data.num_edges + len(roots) != data.num_nodes:
            raise ValueError("AddSharedArguments takes a tree or forest, but this is a DAG.")
        arcs = to_arcs(data)
        below: list[list[Arc]] = [[] for _ in range(data.num_nodes)]
        for arc in arcs:
            below[arc.head].append(arc)
        # Each word's first subject, object and controller, found once and then handed down.
        roles = [
            [_first(own, kinds) for kinds in (_SUBJECTS, _OBJECTS, _CONTROLLERS)] for own in below
        ]

        for edge in Schedule(data.edge_index, data.num_nodes).edge_order.flip(0).tolist():
            verb, head, relation = arcs[edge]
            kind = relation.partition(":")[0]
            if kind not in ("conj", "xcomp") or data.tags[verb] not in _VERBS:
                continue
            (subject, thing, controller), own = roles[head], roles[verb]
            if kind == "xcomp":
                subject, thing = controller or subject, None
            if subject and not own[0]:
                own[0] = Arc(subject.dependent, verb, _subject_relation(subject, kind, below[verb]))
                arcs.append(own[0])
            if thing and not own[1] and thing.dependent > max(verb, head):
                own[1] = own[2] = thing._replace(head=verb)
                arcs.append(own[1])

        dag = from_arcs(arcs, data.words, data.tags)
        for root in roots:
            dag.relations[root] = data.relations[root]
        pad(data, edge_keys(data), len(arcs) - data.num_edges)
        return data.update(dag)


def _first(arcs: list[Arc], kinds: set[str]) -> Arc | None:
    return min((arc for arc in arcs if arc.relation.partition(":")[0] in kinds), default=None)


def _subject_relation(subject: Arc, kind: str, own: list[Arc]) -> str:
    """Passive if the verb has a passive auxiliary; else a conjunct keeps the first verb's label."""
    auxiliaries = {arc.relation for arc in own if arc.relation.startswith("aux")}
    if auxiliaries & _AUXILIARIES:
        return "nsubjpass" if "auxpass" in auxiliaries else "nsubj:pass"
    return subject.relation if kind == "conj" and not auxiliaries else "nsubj"
