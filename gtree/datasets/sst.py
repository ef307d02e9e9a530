"""The Stanford Sentiment Treebank (Socher et al. 2013)."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.graph import NO_LABEL
from gtree.graph.spans import token_counts, token_spans
from gtree.io.text.spacy import describe_pipeline, from_text
from gtree.io.treebanks.brackets import read_brackets

_URL = github(
    "Shawn1993/cnn-text-classification-pytorch",
    "555a0d9d2cf74b0322a3366da927cc0d61dda171",
    "trainDevTestTrees_PTB.zip",
)
_ARCHIVE = "5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc"
_CHECKSUMS = {
    "train": "e2f3f41b0b1e6d4dddc0effe3bfc2d27ed8928079aa9a03d652311614fc5feb7",
    "dev": "0e9336aed6e4730e19f58d00a77b3f0297efdb755f7b5e598c98a05e3f97ea40",
    "test": "6e54806dee95cf80cd918e7dfb3f6770f6df24bf826f289a4d1f709e1c8f6761",
}
FILES = {
    split: RawFile(f"sst/{split}.txt", checksum, _URL, f"trees/{split}.txt", _ARCHIVE)
    for split, checksum in _CHECKSUMS.items()
}


class SST(GraphDataset):
    """The Stanford Sentiment Treebank: binary phrase trees of film reviews (Socher et al. 2013).

    Every node has a sentiment class in ``node_y``, and the whole sentence's class is ``y``.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
        binary: Leave out neutral sentences, and merge the five classes into negative (0) and
            positive (1). Neutral phrases stay as a third class, so ``node_y`` may also be 2.
        pipeline: If given, the graphs are this spaCy pipeline's dependency trees of the same
            tokens. A word then has a label only if its subtree is exactly one of the labelled
            phrases.
        **options: See :class:`GraphDataset`.

    Attributes:
        labels: The name of each class.
        polarity: For each class, -1 if it is negative, 0 if neutral, and 1 if positive.
    """

    def __init__(
        self,
        split: str = "train",
        *,
        binary: bool = False,
        pipeline: str | None = None,
        **options: Any,
    ) -> None:
        self.binary, self.pipeline = binary, pipeline
        if binary:
            self.labels, self.polarity = ["negative", "positive", "neutral"], [-1, 1, 0]
        else:
            self.labels = ["very negative", "negative", "neutral", "positive", "very positive"]
            self.polarity = [-1, -1, 0, 1, 1]
        super().__init__(FILES, split, **options)

    def variant(self) -> str:
        parser = "" if self.pipeline is None else f" {describe_pipeline(self.pipeline)}"
        return f"binary={self.binary}{parser}"

    def read(self, path: Path) -> list[Data]:
        graphs = list(read_brackets(path))
        for data in graphs:
            data.words = [word.replace("\\/", "/").replace("\\*", "*") for word in data.words]
        if self.binary:
            merged = torch.tensor([0, 0, 2, 1, 1])
            graphs = [data for data in graphs if data.y != 2]
            for data in graphs:
                data.y, data.node_y = merged[data.y], merged[data.node_y]
        if self.pipeline is None:
            return graphs
        sentences = [[word for word in data.words if word] for data in graphs]
        parses = from_text(sentences, self.pipeline, processes=self.processes)
        return [_with_labels(parse, tree) for parse, tree in zip(parses, graphs, strict=True)]


def _with_labels(parse: Data, tree: Data) -> Data:
    label_of = dict(zip(token_spans(tree), tree.node_y.tolist(), strict=True))
    spans, sizes = token_spans(parse), token_counts(parse)
    # A subtree with a gap covers fewer words than its span.
    labels = [
        label_of.get((start, end), NO_LABEL) if end - start == size else NO_LABEL
        for (start, end), size in zip(spans, sizes, strict=True)
    ]
    return parse.update({"y": tree.y, "node_y": torch.tensor(labels)})
