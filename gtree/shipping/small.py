"""A model with fewer pretrained vectors, and its large tables in half precision."""

import copy
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from gtree.io.text.vectors import WordVectors
from gtree.nn import WordEmbedding
from gtree.shipping.private import hide_paths, hide_words
from gtree.storage import rare_words
from gtree.storage.folder import OWN_PARSER
from gtree.storage.saving import replace_model
from gtree.tasks import Task
from gtree.transforms.vocabulary import UNKNOWN

_LARGEST_HALF = torch.finfo(torch.half).max
_OF_THE_RUN = "history", "seconds", "sources", "data"


def made_small(model: Task, count: int, is_rare: Callable[[str], bool]) -> Task:
    """Return a copy that answers as the export will.

    Args:
        model: The model.
        count: How many pretrained vectors are kept.
        is_rare: Which words to leave out, unless the pretrained table has them.
    """
    words: Any = getattr(model.encoder, "words", None)
    vectors, swapped = getattr(words, "vectors", None), {}
    if vectors is not None:
        swapped[id(vectors)] = _commonest(words, vectors, count)
    small = copy.deepcopy(model, swapped).cpu().eval()
    for weight in _large_weights(small):
        weight.data = weight.data.half().float()
    if small.encoder.pretrained is not None:  # It names the cached features of the old weights.
        vars(small.encoder.pretrained).pop("fingerprint", None)
    small.record = {key: value for key, value in model.record.items() if key not in _OF_THE_RUN}
    small.record[rare_words.KEY] = ""  # None is left.
    hide_words(small, lambda w: is_rare(w) and (vectors is None or vectors.find(w) is None))
    hide_paths(small)
    return small


def save_small(small: Task, folder: Path, parser: Task | None) -> None:
    """Write a result of :func:`made_small` to a claimed folder. It cannot be used afterwards.

    ``parser`` is the same for the parser that the model reads text with, if gtree trained that.
    """
    encoder = small.encoder
    pipeline, copied = encoder.pipeline, dict[str, Path]()
    with TemporaryDirectory() as scratch:
        if parser is not None:
            save_small(parser, Path(scratch), None)
            encoder.pipeline = scratch
        elif os.path.isabs(pipeline) and os.path.isdir(pipeline):  # Others lack this pipeline.
            copied["parser"] = Path(pipeline)
            encoder.config = replace(encoder.config, pipeline=OWN_PARSER)
        for weight in _large_weights(small):
            weight.data = weight.data.half()
        replace_model(small, folder, add=copied)


def _large_weights(model: Task) -> list[Tensor]:
    weights = model.encoder.word_tables()
    if model.encoder.pretrained is not None:
        weights += model.encoder.pretrained.parameters()
    return [weight for weight in weights if weight.abs().max() < _LARGEST_HALF]


def _commonest(words: WordEmbedding, vectors: WordVectors, count: int) -> WordVectors:
    """Keep the rows of the first words, as GloVe and spaCy list the commonest first.

    The words of a lower-case vocabulary need none of the rows.
    """
    entries = list(zip(vectors.words, vectors.rows.tolist(), strict=True))
    if words.vocabulary.lowercase:
        ids = words.vocabulary.number(vectors.words)
        entries = [entry for entry, number in zip(entries, ids, strict=True) if number == UNKNOWN]
    kept = list(dict.fromkeys(row for _, row in entries))[:count]
    places = {row: place for place, row in enumerate(kept)}
    entries = [(word, places[row]) for word, row in entries if row in places]
    new_rows = torch.tensor([row for _, row in entries], dtype=torch.long)
    table = vectors.table[kept].clamp(-_LARGEST_HALF, _LARGEST_HALF).half()
    return WordVectors([word for word, _ in entries], table, new_rows)
