"""From marked texts to graphs. The parser never sees a mark."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from torch_geometric.data import Data

from gtree.graph.marks import mark_spans
from gtree.io.text.marked.records import from_record, from_row
from gtree.io.text.marked.text import Marked, read_marks
from gtree.io.text.offsets import count_letters
from gtree.io.text.spacy import DEFAULT_PIPELINE, check_text, from_spacy, from_text
from gtree.support.progress import note


def from_marked(
    texts: Any, pipeline: Any = DEFAULT_PIPELINE, *, processes: int = 1, cache: bool = False
) -> list[Data]:
    """Parse texts that have one or two marked spans, such as two entities or an aspect.

    Each graph gets ``span_mask``, a boolean tensor ``[nodes, spans]`` that is true for the words of
    each span. A span that covers part of a token marks the whole token. Inputs with the same text
    share one parse.

    Args:
        texts: One input or a list of them. An input is one of these:

            - a string with ``<e1>..</e1>`` and ``<e2>..</e2>``, or ``[[..]]`` and ``<<..>>``;
            - a tuple of a text and its spans, each as its words or as ``(start, end)`` characters;
            - a dictionary with the columns of a table, such as ``text`` and ``aspect``;
            - a spaCy ``Span``, a tuple of two, or a ``Doc`` with one or two in ``doc.spans`` or
              else in ``doc.ents``. If the ``Doc`` has a parse, that parse is used.
        pipeline: The parser, as in :func:`gtree.from_text`.
        processes: How many processes parse.
        cache: Keep each parse in gtree's cache folder.

    Example::

        (graph,) = gtree.from_marked("The <e1>storm</e1> caused a <e2>flood</e2>.")
        print(graph.span_mask.nonzero().tolist())  # [[1, 0], [4, 1]]
        graphs = gtree.from_marked([("The soup was cold.", "soup")])
    """
    return parse_marked(as_marked(as_inputs(texts)), pipeline, processes=processes, cache=cache)


def as_inputs(given: Any) -> list[Any]:
    """Return a list of inputs, given either one input or many."""
    is_one = isinstance(given, str | Mapping | Data | Marked) or hasattr(given, "doc")
    return [given] if is_one else list(given)


def as_marked(inputs: Iterable[Any]) -> list[Marked]:
    """Convert each input of :func:`from_marked` to a :class:`Marked`, without parsing it."""
    texts = []
    for number, given in enumerate(inputs, 1):
        try:
            texts.append(_marked(given))
            check_text(texts[-1].text)
        except ValueError as error:
            raise ValueError(f"Text {number}: {error}") from None
    return texts


def parse_marked(texts: Sequence[Marked], pipeline: Any, **options: Any) -> list[Data]:
    """Parse marked texts. A blank text gives a graph without nodes and without ``span_mask``."""
    keys = [json.dumps(marked.words or " ".join(marked.text.split())) for marked in texts]
    unparsed = {key: None for key, marked in zip(keys, texts, strict=True) if marked.tree is None}
    parses = from_text(map(json.loads, unparsed), pipeline, **options)
    trees = dict(zip(unparsed, parses, strict=True))
    graphs, cutting = [], []
    for number, (key, marked) in enumerate(zip(keys, texts, strict=True), 1):
        tree = trees[key] if marked.tree is None else marked.tree
        # White space and accents may have been normalised, so places count the other characters.
        ends = list(accumulate(map(count_letters, tree.words), initial=0))
        places = [[count_letters(marked.text[:place]) for place in span] for span in marked.spans]
        if any(place not in ends for span in places for place in span):
            cutting.append(marked.attributes.get("source", f"text {number}"))
        nodes = [(bisect_right(ends, start) - 1, bisect_left(ends, end)) for start, end in places]
        graphs.append(mark_spans(tree, *nodes).update(dict(marked.attributes)) if nodes else tree)
    if cutting:
        note(
            f"a span that cuts a token marks all of it. That holds for {len(cutting):,} of "
            f"{len(texts):,} inputs, first at {cutting[0]}."
        )
    return graphs


def _marked(given: Any) -> Marked:
    if isinstance(given, Marked):
        return given
    if isinstance(given, str):
        return read_marks(given)
    if isinstance(given, Mapping):
        return from_record(given)
    if hasattr(given, "doc"):
        return _from_spans([given] if hasattr(given, "start_char") else _spans_of(given))
    if isinstance(given, tuple | list) and given and all(hasattr(s, "start_char") for s in given):
        return _from_spans(given)
    if isinstance(given, tuple | list) and len(given) in (2, 3) and isinstance(given[0], str):
        keys = ("text", "aspect") if len(given) == 2 else ("text", "span1", "span2")
        return from_row(dict(zip(keys, given, strict=True)))
    raise ValueError(
        "expected a marked string, a tuple of a text and its spans, or spaCy's spans; got "
        f"{type(given).__name__}."
    )


def _spans_of(doc: Any) -> list[Any]:
    spans = [span for group in doc.spans.values() for span in group] or list(doc.ents)
    if not 1 <= len(spans) <= 2:
        raise ValueError(
            f"the Doc has {len(spans)} spans or entities, and needs one or two. Pass those that "
            "you mean, as in (doc[1:2], doc[4:5])."
        )
    return spans


def _from_spans(spans: Sequence[Any]) -> Marked:
    doc = spans[0].doc
    if any(span.doc is not doc for span in spans):
        raise ValueError("both spans must be of one Doc.")
    tree = from_spacy(doc) if doc.has_annotation("DEP") else None
    return Marked(doc.text, [(span.start_char, span.end_char) for span in spans], tree=tree)
