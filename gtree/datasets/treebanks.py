"""Treebanks of phrase trees. treebanks.tsv has each document's split and checksum."""

from pathlib import Path
from typing import Any, ClassVar

from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.io.treebanks.brackets import read_brackets
from gtree.transforms import SimplifyTreebank


class _Treebank(GraphDataset):
    """A treebank of one bracket file for each document."""

    folder: ClassVar[str]
    url: ClassVar[str]

    def __init__(self, split: str = "train", *, simplify: bool = False, **options: Any) -> None:
        files: dict[str, list[RawFile]] = {}
        for line in Path(__file__).with_suffix(".tsv").read_text().splitlines():
            part, path, checksum = line.split("\t")
            if path.startswith(self.folder):
                url = self.url + path.removeprefix(self.folder)
                files.setdefault(part, []).append(RawFile(path, checksum, url))
        self.simplify = simplify
        super().__init__(files, split, **options)

    def variant(self) -> str:
        return "simplified" if self.simplify else ""

    def read(self, path: Path) -> list[Data]:
        trees = read_brackets(path)
        return list(map(SimplifyTreebank(), trees) if self.simplify else trees)


class CRAFT(_Treebank):
    """CRAFT: manually annotated phrase trees of biomedical articles (Verspoor et al. 2012).

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
        simplify: Apply :class:`gtree.transforms.SimplifyTreebank` to each tree.
        **options: See :class:`GraphDataset`.
    """

    folder = "craft/"
    url = github(
        "UCDenver-ccp/CRAFT",
        "2abe82b8bb8089448b84937d5f61d8c218011322",
        "structural-annotation/treebank/",
    )


class GUM(_Treebank):
    """GUM: phrase trees of English in many genres, made by a parser (Zeldes 2017).

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
        simplify: Apply :class:`gtree.transforms.SimplifyTreebank` to each tree.
        **options: See :class:`GraphDataset`.
    """

    folder = "gum/"
    url = github("amir-zeldes/gum", "72ce5ac14978a324c2fd18d49484e65292cbe316", "")
