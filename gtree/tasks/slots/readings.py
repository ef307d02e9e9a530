"""A slots model's input: a "reading", or copy, of the sentence for each heap that it fills."""

from collections.abc import Sequence
from typing import cast
from zlib import crc32

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.encoders.features import PIECES
from gtree.encoders.words import WordEncoder
from gtree.graph.plain import where
from gtree.tasks.base import Task, as_text
from gtree.tasks.slots.hints import hint_ids

MAX_HEAPS = 100
"""The most heaps of one sentence. The sentence is read once for each."""

ENDINGS = 1024
"""Buckets for a word's last two letters, which tell a participle where a UD tag does not."""

FIRST, FURTHER, PREDICATE, IN_CLAUSE, CLAUSE = range(5)
"""The mark that tells a token which reading it is in.

``FIRST``: the reading for the main heap. ``FURTHER``: a reading for another main predicate, which
itself gets ``PREDICATE``. ``IN_CLAUSE``: a reading for a clause, whose predicate gets ``CLAUSE``.
"""


def readings(
    model: Task, tree: Data, roots: Sequence[int | None], clauses: Sequence[int] = ()
) -> Data:
    """Return one graph with a copy of the tree for each root, and then one for each clause.

    Args:
        model: The slots model that will read the graph.
        tree: One sentence.
        roots: The predicate of each heap to fill. ``None`` stands for the main heap.
        clauses: The predicate of each clause whose roles are wanted.
    """
    encoder = cast(WordEncoder, model.encoder)
    count, size, vocabulary = len(roots) + len(clauses), tree.num_nodes, encoder.words.vocabulary
    if max(len(roots), len(clauses)) > MAX_HEAPS:
        raise ValueError(
            f"{where(tree)}a sentence may have {MAX_HEAPS} predicates, and this one has more: "
            f"{as_text(tree)[:60]}..."
        )
    tags = [vocabulary.tag_ids.get(tag, 0) for tag in tree.tags]
    relations = [vocabulary.relation_ids.get(relation, 0) for relation in tree.relations]
    endings = [crc32(word[-2:].lower().encode()) % ENDINGS for word in tree.words]
    marks = [
        FIRST if root is None else PREDICATE if node == root else FURTHER
        for root in roots
        for node in range(size)
    ]
    marks += [CLAUSE if node == root else IN_CLAUSE for root in clauses for node in range(size)]
    data = Data(
        edge_index=torch.cat([tree.edge_index + k * size for k in range(count)], dim=1),
        num_nodes=count * size,
        word_id=torch.tensor(encoder.words.number(tree.words) * count),
        label_id=torch.tensor([tags * count, relations * count, marks]).t(),
        ending_id=torch.tensor(endings * count),
        sizes=torch.full((count,), size),
    )
    if model.head.get("hints"):
        data.hint_id = hint_ids(tree, model.head["depth"], roots, clauses)
    if encoder.pretrained is not None:  # It reads the sentence once for all copies.
        pieces = encoder.read_words(tree)
        data.update({key: pieces[key] for key in PIECES} | {"num_words": torch.tensor(size)})
    return data


def word_rows(batch: Batch) -> Tensor:
    """For each node, the row of its word among those that a pretrained encoder read."""
    sizes, node = batch.num_words, torch.arange(batch.num_nodes, device=batch.batch.device)
    place = (node - batch.ptr[batch.batch]) % sizes[batch.batch]
    return (sizes.cumsum(0) - sizes)[batch.batch] + place
