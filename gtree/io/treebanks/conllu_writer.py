"""Dependency graphs as valid CoNLL-U, and the marks by which the reader puts them back together.

A sentence of Universal Dependencies has one root, whose relation is ``root``, and no label. So a
forest becomes several sentences, and comments and MISC record what the graph had:

    # gtree_part = 1/2                   the first of two sentences of one graph
    # gtree_labels = label:label y:score attribute:comment, for the graph's labels
    GtreeRoot=ROOT                       this word was a root, with that relation
    GtreeY=3                             its ``node_y``
"""

import json
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import torch
from torch_geometric.data import Data

from gtree.graph.convention import heads_of
from gtree.io.treebanks.conllu_columns import (
    DEPREL,
    DEPS,
    FORM,
    HEAD,
    ID,
    MISC,
    UPOS,
    entry,
    with_entry,
)
from gtree.support.files import PathLike, writing

PART, LABELS, ROOT, NODE_Y = "gtree_part", "gtree_labels", "GtreeRoot", "GtreeY"

_STALE = "its 'conllu' lines no longer match its nodes. Delete that attribute."

_Rows = list[list[str]]
"""The lines of one sentence, as cells. A comment is one cell."""


def write_conllu(graphs: Iterable[Data], path: PathLike) -> None:
    """Write dependency graphs as CoNLL-U, so that :func:`read_conllu` gives the same graphs again.

    Args:
        graphs: Graphs in which every node is a word with at most one head. A forest becomes one
            sentence for each tree. A graph's ``label`` or ``y`` becomes a comment. A sentence
            without a ``sent_id`` gets one, unless it is written as it was read from a file.
        path: The file. It is replaced only when all graphs have been written.
    """
    with writing(path) as file:
        for number, data in enumerate([graphs] if isinstance(graphs, Data) else graphs, 1):
            try:
                for rows in _sentences(data, number):
                    file.write("".join("\t".join(row) + "\n" for row in rows) + "\n")
            except ValueError as error:
                raise ValueError(f"Graph {number} cannot be written as CoNLL-U: {error}") from None


def _sentences(data: Data, number: int) -> list[_Rows]:
    heads = _heads(data)
    if "conllu" in data:
        parts = data.conllu.split("\n\n")
        given = [[_cells(line) for line in part.split("\n")] for part in parts]
    else:
        given = [[[str(node + 1), *"_" * 9] for node in range(data.num_nodes)]]
    words = [row for rows in given for row in _words(rows)]
    if len(words) != data.num_nodes:
        raise ValueError(_STALE)
    is_unparsed = "conllu" in data and not data.num_edges and all(w[HEAD] == "_" for w in words)
    _fill(words, data)

    sentences: list[_Rows] = []
    start = 0
    for rows in given:
        size = len(_words(rows))
        local_heads = [head - start if head >= 0 else None for head in heads[start : start + size]]
        if not all(head is None or 0 <= head < size for head in local_heads):
            raise ValueError(_STALE)
        start += size
        if is_unparsed:
            sentences.append(rows)
        elif "conllu" in data and local_heads.count(None) == 1:
            _attach(_words(rows), local_heads, as_it_was=True)
            sentences.append(rows)
        else:
            sentences += _split(
                rows, local_heads, str(number) if len(given) == 1 else f"{number}.{start}"
            )

    labels, is_parse = _labels(data), "offsets" in data  # A parser's graph has offsets.
    for place, rows in enumerate(sentences, 1):
        if is_parse and _comment(rows, "sent_id") is None:
            rows.insert(0, [f"# sent_id = {number}" + (f"-{place}" if sentences[1:] else "")])
        if len(sentences) > 1:
            _set_comment(rows, PART, f"{place}/{len(sentences)}")
        if any(_comment(rows, name) != value for name, value in labels.values()):
            for name, value in labels.values():
                _set_comment(rows, name, value)
            _set_comment(rows, LABELS, " ".join(f"{k}:{name}" for k, (name, _) in labels.items()))
    return sentences


def _heads(data: Data) -> list[int]:
    if "edge_relation" in data:
        raise ValueError("it has enhanced or shared arcs, and only basic trees are written.")
    if not data.words or not all(data.words):
        raise ValueError("every node must be a word. For phrase trees use write_brackets.")
    texts = [*data.words, *data.tags, *data.relations, str(data.get("label", "")).strip()]
    if any(mark in text for text in texts for mark in "\t\r\n"):
        raise ValueError("a word or label holds a tab or a line break.")
    heads = heads_of(data)
    if sum(head >= 0 for head in heads) < data.num_edges:
        raise ValueError("a word has more than one head.")
    return heads


def _fill(words: _Rows, data: Data) -> None:
    node_y = torch.as_tensor(data.node_y).tolist() if "node_y" in data else None
    for node, row in enumerate(words):
        row[FORM] = data.words[node]
        row[UPOS], row[DEPREL] = data.tags[node] or "_", data.relations[node] or "_"
        if node_y is not None:
            row[MISC] = with_entry(row[MISC], NODE_Y, json.dumps(node_y[node]).replace(" ", ""))


def _split(rows: _Rows, heads: list[int | None], name: str) -> Iterator[_Rows]:
    """A sentence for each stretch of words that no arc leaves."""
    words = _words(rows)
    notes = [row for row in rows if len(row) == 1]
    if len(words) + len(notes) < len(rows) or any(row[DEPS] != "_" for row in words):
        _attach(words, heads)  # Ranges, empty nodes and DEPS refer to the ids as they are.
        yield rows
        return
    spanning = [0] * len(words)
    for node, head in enumerate(heads):
        if head is not None:
            spanning[min(node, head)] += 1
            spanning[max(node, head)] -= 1
    ends = [node for node, count in enumerate(accumulate(spanning), 1) if not count]
    name = _comment(notes, "sent_id") or name
    for place, (start, end) in enumerate(pairwise([0, *ends]), 1):
        part = words[start:end]
        for node, row in enumerate(part, 1):
            row[ID] = str(node)
        _attach(part, [None if head is None else head - start for head in heads[start:end]])
        text = "".join(
            w[FORM] + ("" if entry(w[MISC], "SpaceAfter") == "No" else " ") for w in part
        )
        sentence = [*(notes if place == 1 else []), *part]
        _set_comment(sentence, "sent_id", f"{name}-{place}" if len(ends) > 1 else name)
        _set_comment(sentence, "text", text.strip())
        yield sentence


def _attach(words: _Rows, heads: list[int | None], *, as_it_was: bool = False) -> None:
    """Fill in the HEAD column. If several trees interleave, the later roots attach to the first.

    With ``as_it_was``, the root keeps the relation name that it had in its file.
    """
    first = heads.index(None)
    for node, (row, head) in enumerate(zip(words, heads, strict=True)):
        was_marked, mark = entry(row[MISC], ROOT) is not None, None
        if head is not None:
            row[HEAD] = str(head + 1)
        elif node != first:
            mark, row[HEAD], row[DEPREL] = row[DEPREL], str(first + 1), "dep"
        else:
            row[HEAD] = "0"
            if row[DEPREL] != "root" and (was_marked or not as_it_was):
                mark, row[DEPREL] = row[DEPREL], "root"
        if was_marked or mark:
            row[MISC] = with_entry(row[MISC], ROOT, mark)


def _labels(data: Data) -> dict[str, tuple[str, str]]:
    """Map ``label`` and ``y`` to the name and value of the comment that stores each."""
    labels = {"label": ("label", str(data.label).strip())} if "label" in data else {}
    if "y" in data:
        y = torch.as_tensor(data.y)
        y = y if y.is_floating_point() else y.long()
        if y.numel() != 1:
            labels["y"] = "y", json.dumps(y.tolist())
        elif y.is_floating_point():
            shortest = float(str(y.float().numpy(force=True).reshape(())))
            labels["y"] = "score", json.dumps(shortest)
        else:
            labels["y"] = "y" if labels else "label", str(int(y))
    return labels


def _cells(line: str) -> list[str]:
    return [line] if line.startswith("#") else line.split("\t")


def _words(rows: _Rows) -> _Rows:
    return [row for row in rows if row[ID].isdigit()]


def _key(row: list[str]) -> str | None:
    return row[0][1:].partition("=")[0].strip().lower() if len(row) == 1 else None


def _comment(rows: _Rows, key: str) -> str | None:
    return next((row[0].partition("=")[2].strip() for row in rows if _key(row) == key), None)


def _set_comment(rows: _Rows, key: str, value: str) -> None:
    place = next(i for i, row in enumerate(rows) if _key(row) in (key, None))
    rows[place : place + (len(rows[place]) == 1)] = [[f"# {key} = {value}"]]
