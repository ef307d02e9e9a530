"""A model with fewer pretrained vectors, and its large tables in half precision."""

import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from gtree.io.text.parsers import is_model_folder, load_parser
from gtree.io.text.vectors import WordVectors
from gtree.nn import WordEmbedding
from gtree.storage.folder import OWN_PARSER
from gtree.storage.saving import save
from gtree.tasks import Task
from gtree.transforms.vocabulary import UNKNOWN

_LARGEST_HALF = torch.finfo(torch.half).max
_OF_THE_RUN = "history", "seconds", "sources", "data"


def with_common_vectors(model: Task, count: int) -> Task:
    """A copy that answers as the export will: its large weights are rounded to half precision."""
    words: Any = getattr(model.encoder, "words", None)
    swapped = {}
    if words is not None and words.vectors is not None:
        swapped[id(words.vectors)] = _commonest(words, words.vectors, count)
    small = copy.deepcopy(model, swapped).cpu().eval()
    for weight in _large_weights(small):
        weight.data = weight.data.half().float()
    if small.encoder.pretrained is not None:  # It names the cached features of the old weights.
        vars(small.encoder.pretrained).pop("fingerprint", None)
    small.record = {key: value for key, value in model.record.items() if key not in _OF_THE_RUN}
    if is_model_folder(model.encoder.pipeline):  # Its path is of no use to others.
        small.record["settings"] = small.record.get("settings", {}) | {"pipeline": OWN_PARSER}
    return small


def save_small(small: Task, folder: Path, count: int, *, overwrite: bool = False) -> None:
    """Write a model from :func:`with_common_vectors`. A parser that it uses is made small too."""
    weights, encoder = _large_weights(small), small.encoder
    pipeline = encoder.pipeline
    with TemporaryDirectory() as scratch:
        if is_model_folder(pipeline):
            save_small(with_common_vectors(load_parser(pipeline), count), Path(scratch), count)
            encoder.pipeline = scratch
        for weight in weights:
            weight.data = weight.data.half()
        save(small, folder, overwrite=overwrite)
    for weight in weights:
        weight.data = weight.data.float()
    if is_model_folder(pipeline):
        encoder.pipeline = str(folder / "parser")
        encoder.config = replace(encoder.config, pipeline=encoder.pipeline)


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
