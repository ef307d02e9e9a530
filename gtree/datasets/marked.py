"""Relations between two spans, and sentiment towards an aspect."""

import random
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.io.text.marked import marked_examples
from gtree.io.text.spacy import DEFAULT_PIPELINE, describe_pipeline
from gtree.support.progress import quietly

_RELATIONS = github(
    "sahitya0000/Relation-Classification", "8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c", "corpus"
)
_SCIERC = github(
    "allenai/scibert",
    "06793f77d7278898159ed50da30d173cdc8fdea9",
    "data/text_classification/sciie-relation-extraction",
)
_MAMS = github(
    "siat-nlp/MAMS-for-ABSA", "cddcdb0f423b3fdb2c76b70744737abed3a00d17", "data/MAMS-ATSA/raw"
)
_REVIEWS = github(
    "shenwzh3/RGAT-ABSA", "26b9b869e02347c15c4ef96fdf4584034a163c8b", "data/semeval14"
)
_TWITTER = github(
    "songyouwei/ABSA-PyTorch",
    "9a7c6c1c993ad772d5f439d32af4899b6698ea67",
    "datasets/acl-14-short-data",
)
_CHECKSUMS = {
    "mams/test.xml": "f1a5f53b785335e9c57a1f82b1415026f821040b9e9662a2e467d47a54f20aa9",
    "mams/train.xml": "26ba39142b28169ebc80408294f4e27493bd1e127c6aa2e85ab4bc750bf8017a",
    "mams/val.xml": "5b7d225e2f9482a3814f15aed04ff8323105171a47d22d9899d871c4e0ba86ca",
    "scierc/dev.txt": "9500a8e561f1ce50d972b8473525fe24ebae732bde653c381a4c65945965567a",
    "scierc/test.txt": "be4c06d2b8903783818a5e4cba08c71b954a86f00021907706f66ac3e26c58bd",
    "scierc/train.txt": "83d395d97de2c02dcb4898af3c6e34b5f5aa19771298fbc9f69ae435fa1258fb",
    "semeval2010_task8/TEST_FILE_FULL.TXT": (
        "9ec7a35d5582b4da0fb72aa55a6121bc414ade573459e1dcf68bf189f8c18ae8"
    ),
    "semeval2010_task8/TRAIN_FILE.TXT": (
        "c22fee88957d245a4b1650c6743eb8c594dcdeffc6a2aa1fa6cced059eebf0e3"
    ),
    "semeval2014/Laptop_Train_v2.xml": (
        "efec2ed73b4efb83b47c697114d800149c558118884afa80362a6e975ba7248c"
    ),
    "semeval2014/Laptops_Test_Gold.xml": (
        "aa3a30c9dd7e0eacf9b69e898eb4118a36c1b4f391a30a08dfc41a38d8b8745b"
    ),
    "semeval2014/Restaurants_Test_Gold.xml": (
        "f21509cfa37e16534cd5b2da043be487355b64ef48fe8d6aaacaeca6b49cc0fb"
    ),
    "semeval2014/Restaurants_Train_v2.xml": (
        "223601da1bded6caa4ef9cf91a7007578141ca6d8ed50d5a5c217565f89d2fc5"
    ),
    "twitter/test.raw": "bd93efaf67adc9c06c1f220a4f1e1a1122b5716573e9d62088cab64b1aa465b5",
    "twitter/train.raw": "d33db1cf553ec0b65c4b503e736f10cb1a810d451ae466f5244724a61c935a8e",
}


def _files(folder: str, url: str, **names: str) -> dict[str, RawFile]:
    """Where there is no dev file, dev data comes from the training file."""
    places = {split: f"{folder}/{name.rpartition('/')[2]}" for split, name in names.items()}
    files = {s: RawFile(p, _CHECKSUMS[p], f"{url}/{names[s]}") for s, p in places.items()}
    return {"train": files["train"], "dev": files["train"]} | files


FILES = {
    "semeval-relations": _files(
        "semeval2010_task8",
        _RELATIONS,
        train="SemEval2010_task8_training/TRAIN_FILE.TXT",
        test="SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT",
    ),
    "scierc": _files("scierc", _SCIERC, train="train.txt", dev="dev.txt", test="test.txt"),
    "mams": _files("mams", _MAMS, train="train.xml", dev="val.xml", test="test.xml"),
    "restaurants": _files(
        "semeval2014", _REVIEWS, train="Restaurants_Train_v2.xml", test="Restaurants_Test_Gold.xml"
    ),
    "laptops": _files(
        "semeval2014", _REVIEWS, train="Laptop_Train_v2.xml", test="Laptops_Test_Gold.xml"
    ),
    "twitter": _files("twitter", _TWITTER, train="train.raw", test="test.raw"),
}

_TWITTER_LABELS = {"-1": "negative", "0": "neutral", "1": "positive"}
_DEV_SHARE = 0.1


class MarkedSpans(GraphDataset):
    """Sentences with marked spans, for classifying relations or the sentiment towards an aspect.

    Each graph is a spaCy parse with ``span_mask``, as from :func:`gtree.from_marked`, and a
    ``label``. Where no dev split is published, a fixed tenth of the training texts is held out. As
    in the papers, ``restaurants`` and ``laptops`` leave out the examples labelled ``conflict``.

    Args:
        name: ``"semeval-relations"`` or ``"scierc"`` for relations between two spans; ``"mams"``,
            ``"restaurants"``, ``"laptops"`` or ``"twitter"`` for the sentiment towards one span.
        split: ``"train"``, ``"dev"`` or ``"test"``.
        pipeline: The spaCy pipeline that parses the sentences.
        **options: See :class:`GraphDataset`.
    """

    def __init__(
        self, name: str, split: str = "train", *, pipeline: str = DEFAULT_PIPELINE, **options: Any
    ) -> None:
        if name not in FILES:
            raise ValueError(f"The data sets of spans are {', '.join(FILES)}; got {name!r}.")
        self.name, self.pipeline = name, pipeline
        super().__init__(FILES[name], split, **options)

    def variant(self) -> str:
        return describe_pipeline(self.pipeline)

    def read(self, path: Path) -> list[Data]:
        with quietly():  # The data set's card has what the notes would say.
            graphs = list(marked_examples(path, self.pipeline, self.processes))
        for data in graphs:
            data.label = _TWITTER_LABELS.get(data.label, data.label)
            data.source = f"{path.name}:{data.source.rpartition(':')[2]}"
        graphs = [data for data in graphs if data.label != "conflict"]
        if FILES[self.name]["dev"] != FILES[self.name]["train"] or self.split == "test":
            return graphs
        keys = ["".join(data.words).casefold() for data in graphs]  # The same for any tokenizer.
        texts = list(dict.fromkeys(keys))
        held = set(random.Random(0).sample(texts, round(_DEV_SHARE * len(texts))))
        pairs = zip(graphs, keys, strict=True)
        return [data for data, key in pairs if (key in held) == (self.split == "dev")]
