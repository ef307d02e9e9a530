"""SICK, as split for SemEval-2014 Task 1 (Marelli et al. 2014)."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.io.tables.examples import scored_pairs
from gtree.io.text.spacy import DEFAULT_PIPELINE, describe_pipeline

_URL = github("brmson/dataset-sts", "e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081", "data/sts/sick2014")
_NAMES = {"train": "SICK_train.txt", "dev": "SICK_trial.txt", "test": "SICK_test_annotated.txt"}
_CHECKSUMS = {
    "train": "266cf8047149bd1d68138dd30439f3122bff30069740ac6705bb6197d9f1b48e",
    "dev": "5a88cfb62f8c6bd2a3cce0f2421ba2cb8c2be5ab4a800f6f01e2c64aafb7db56",
    "test": "2b8aa806658d6fc23c6824c83776c2d4fee7556000817b5ec0f982861413b7d0",
}
FILES = {
    split: RawFile(f"sick/{name}", _CHECKSUMS[split], f"{_URL}/{name}")
    for split, name in _NAMES.items()
}


class SICK(GraphDataset):
    """SICK: pairs of English sentences, labelled for relatedness and entailment.

    Each pair is parsed by spaCy and joined into one graph, whose ``side`` is 0 or 1 for each node.
    ``y`` is the relatedness, from 1 to 5. ``label`` is the entailment judgment, and ``entailment``
    is the index of that label in ``entailment_labels``.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
        pipeline: The spaCy pipeline that parses the sentences.
        **options: See :class:`GraphDataset`.
    """

    entailment_labels = ("NEUTRAL", "ENTAILMENT", "CONTRADICTION")

    def __init__(
        self, split: str = "train", *, pipeline: str = DEFAULT_PIPELINE, **options: Any
    ) -> None:
        self.pipeline = pipeline
        super().__init__(FILES, split, **options)

    def get(self, idx: int) -> Data:
        pair = super().get(idx)
        return pair.update({"label": self.entailment_labels[int(pair.entailment)]})

    def variant(self) -> str:
        return describe_pipeline(self.pipeline)

    def read(self, path: Path) -> list[Data]:
        extra = {"entailment": ("entailment_judgment",)}
        pairs = list(scored_pairs(path, self.pipeline, self.processes, extra))
        for pair in pairs:
            source, label = pair.pop("source"), pair.entailment.upper()
            if label not in self.entailment_labels:
                raise ValueError(f"{source}: {label!r} is none of {self.entailment_labels}.")
            pair.entailment = torch.tensor(self.entailment_labels.index(label))
        return pairs
