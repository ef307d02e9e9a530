"""The baseline that learns nothing."""

from collections import defaultdict

from torch_geometric.data import Data

from gtree.graph import to_arcs
from gtree.tasks.slots.gold import EMPTY

COPULAS = {"be", "am", "is", "are", "was", "were", "been", "being", "'m", "'s", "'re", "m", "s"}


def slots_by_rule(parse: Data, *, last_clause: bool = False) -> list[int]:
    """Return the nodes of a sentence's root, subject and object, read off spaCy's relations.

    It knows the labels of spaCy's English and Chinese, and gives -1 for an empty slot. Like
    :func:`gold_heaps`, it turns passives into actives, and takes a copula's complement as the root.

    Args:
        parse: The dependency tree of one sentence.
        last_clause: Of conjoined clauses take the last, as the Chinese GSD treebank does.
    """
    below: dict[int, dict[str, int]] = defaultdict(dict)
    last_conjunct = {}
    for dependent, head, relation in sorted(to_arcs(parse)):
        below[head].setdefault(relation, dependent)
        if relation == "conj":
            last_conjunct[head] = dependent

    def first(head: int, *relations: str) -> int:
        return next((below[head][name] for name in relations if name in below[head]), EMPTY)

    root = int(parse.root_mask.int().argmax())
    subject = first(root, "nsubj", "csubj")
    while last_clause and root in last_conjunct:
        root = last_conjunct[root]
        subject = below[root].get("nsubj", subject)
    if parse.words[root].lower().replace("\u2019", "'") in COPULAS:
        if "expl" in below[root]:
            return [root, first(root, "attr", "nsubj"), EMPTY]
        complement = first(root, "acomp", "attr")
        if complement == EMPTY:
            complement = first(first(root, "prep"), "pobj")
        root = root if complement == EMPTY else complement
    if subject == EMPTY:
        subject = first(first(root, "agent"), "pobj")
    objects = "dobj", "nsubjpass", "csubjpass", "ccomp", "xcomp", "acomp", "attr"
    return [root, subject, first(root, *objects)]
