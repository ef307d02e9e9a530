"""The small corpus of review sentences that ships with gtree. Its labels are model-labelled."""

from pathlib import Path

from torch_geometric.data import Data

from gtree.io.conllu import comments, read_conllu
from gtree.io.spacy import from_text


def load_reviews(pipeline: str | None = None) -> dict[str, list[Data]]:
    """Return the splits ``train``, ``dev`` and ``test``, and a few unlabelled ones as ``new``.

    Each graph has its ``text`` and, except in ``new``, its ``label``.

    Args:
        pipeline: Parses the texts anew. By default, the stored parses serve.
    """
    graphs = list(read_conllu(Path(__file__).with_name("reviews.conllu")))
    notes = [comments(data) for data in graphs]
    if pipeline is not None:
        graphs = from_text([note["text"] for note in notes], pipeline)
    splits: dict[str, list[Data]] = {}
    for data, note in zip(graphs, notes, strict=True):
        splits.setdefault(note.pop("split"), []).append(data.update(note))
    return splits
