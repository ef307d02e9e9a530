"""The small corpus of review sentences that ships with gtree. Its labels are model-labelled."""

from pathlib import Path

from torch_geometric.data import Data

from gtree.io.text.spacy import from_text
from gtree.io.treebanks.conllu import comments, read_conllu


def load_reviews(pipeline: str | None = None) -> dict[str, list[Data]]:
    """Load the small, model-labelled corpus of review sentences that ships with gtree.

    Args:
        pipeline: A pipeline with which to parse the texts anew. By default, stored parses are used.

    Returns:
        A list of graphs for each of ``"train"``, ``"dev"``, ``"test"`` and ``"new"``. Each graph
        has its ``text``, and except in ``"new"`` its ``label``.

    Example::

        splits = gtree.datasets.load_reviews()
        print(splits["train"][0].text, splits["train"][0].label)
    """
    graphs = list(read_conllu(Path(__file__).with_name("reviews.conllu")))
    notes = [comments(data) for data in graphs]
    if pipeline is not None:
        graphs = from_text([note["text"] for note in notes], pipeline)
    splits: dict[str, list[Data]] = {}
    for data, note in zip(graphs, notes, strict=True):
        splits.setdefault(note.pop("split"), []).append(data.update(note))
    return splits
