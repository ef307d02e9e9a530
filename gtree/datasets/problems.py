"""Math word problems, as :func:`gtree.io.tables.problems.read_problems` gives them."""

import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, fetch, github
from gtree.io.tables.columns import read_table
from gtree.io.tables.problems import make_problem, read_problems
from gtree.support.files import PathLike, read_lines

_MATH23K = "SCNU203/Math23k", "b1135a5dddc77bcc30b4e8b021b25c68d6e15dea"
_TRAIN, _TEST = (
    RawFile(f"math23k/{name}", checksum, github(*_MATH23K, name))
    for name, checksum in {
        "math23k_train.json": "1d39158aa46dbe6a84b06c5e81dc42bf67435ec7acd93f579202fc318b189322",
        "math23k_test.json": "3145d8f3eb33f3befc85e1023886b6b2c10eb40279068e989cd6cd7e56e6b8d0",
    }.items()
)
_DEV_URL = github(
    "2003pro/Graph2Tree",
    "05b48a1608b1ad8cd7a7246910d0ebfad63ff051",
    "math23k/data/valid23k_processed.json",
)
_DEV_IDS = RawFile("math23k/valid_ids.txt", None, _DEV_URL)
_DEV_DIGEST = "de600bf9e30ff2de55def86c3cda388083da5c22566782f70b6743e0d2db5673"
"""The checksum of the sorted dev ids. A local copy lists them; the download has whole problems."""

_ENGLISH = {
    "mawps": (
        "mawps/cv_mawps/fold0",
        "0674253e6099813cefbb1d6eae3d2dc784ab6ebfdaf8755f6ebb4b99fc1f6ebe",
        "bad59cff796b01a87363ea970f1fa80c15f56ff5f4388143aadbdc3feaf5f990",
    ),
    "asdiv-a": (
        "asdiv-a/cv_asdiv-a/fold0",
        "5c711c9150712141bfde68abf5ee4aecb610563325901320aef41e1e5ecf6c84",
        "0813a90f336147b1229a6d1d133c29f7e585cb27cafd651976bb94449a4b81c0",
    ),
    "svamp": (
        "svamp/mawps-asdiv-a_svamp",
        "c761cdc6390a67a285c6c346a2931f61bc8f47430eceaeb123cc3d0263efa821",
        "978425fa0820a147a20d3cb305a571d77b8ba0d1ccec4a96dd1470bf0079c338",
    ),
}
_SVAMP = "arkilpatel/SVAMP", "689d7ccac74b9983a2ac7cc3b264f441b99e7c53"


class Math23K(GraphDataset):
    """Math word problems in Chinese (Wang, Liu and Shi 2017).

    Each example is a ``Data`` without nodes, with the strings ``text``, ``equation`` and
    ``answer``. The dev split is the 1,000 problems that Graph2Tree holds out from the training
    file.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
        root: A folder to search for the raw files. By default, ``GTREE_DATA``.
        **options: See :class:`GraphDataset`.
    """

    def __init__(
        self, split: str = "train", *, root: PathLike | None = None, **options: Any
    ) -> None:
        self._root = root
        super().__init__(
            {"train": _TRAIN, "dev": _TRAIN, "test": _TEST}, split, root=root, **options
        )

    def read(self, path: Path) -> list[Data]:
        held = set() if self.split == "test" else _dev_ids(fetch(_DEV_IDS, self._root))
        names = {"id": "id", "text": "original_text", "equation": "equation", "answer": "ans"}
        rows = (row for _, row in read_table(path, {key: [name] for key, name in names.items()}))
        chosen = (
            (row.pop("id"), row) for row in rows if (row["id"] in held) == (self.split == "dev")
        )
        return [make_problem(**row).update({"source": f"Math23K {i}"}) for i, row in chosen]


class EnglishProblems(GraphDataset):
    """Math word problems in English, as prepared by Patel, Bhattamishra and Goyal (2021).

    Each example is a ``Data`` without nodes, with the strings ``text``, ``equation`` and
    ``answer``. The dev split is a tenth of the training file. Repeats of a problem stay in the same
    split.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
        name: ``"mawps"`` or ``"asdiv-a"`` gives the first of that data set's five folds.
            ``"svamp"`` trains on MAWPS and ASDiv-A together, and tests on SVAMP.
        **options: See :class:`GraphDataset`.
    """

    def __init__(self, split: str = "train", *, name: str = "svamp", **options: Any) -> None:
        if name not in _ENGLISH:
            raise ValueError(f"The English problems are {', '.join(_ENGLISH)}; got {name!r}.")
        folder, *checksums = _ENGLISH[name]
        train, test = (
            RawFile(
                f"{folder}/{file}",
                checksum,
                github(*_SVAMP, f"data/{folder.partition('/')[2]}/{file}"),
            )
            for file, checksum in zip(("train.csv", "dev.csv"), checksums, strict=True)
        )
        super().__init__({"train": train, "dev": train, "test": test}, split, **options)

    def read(self, path: Path) -> list[Data]:
        return [
            data.update({"source": Path(data.source).name})
            for data in read_problems(path)
            if self.split == "test" or _is_dev(data.text) == (self.split == "dev")
        ]


def _is_dev(text: str) -> bool:
    return zlib.crc32("".join(filter(str.isalpha, text.lower())).encode()) % 10 == 0


def _dev_ids(path: Path) -> set[str]:
    text = "\n".join(line for _, line in read_lines(path))
    ids = {str(p["id"]) for p in json.loads(text)} if text.startswith("[") else set(text.split())
    if hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest() != _DEV_DIGEST:
        raise ValueError(f"{path} does not hold the ids of Math23K's 1,000 dev problems.")
    return ids
