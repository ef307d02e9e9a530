"""Treebanks of Universal Dependencies."""

import warnings
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.io.treebanks.conllu import read_conllu
from gtree.io.treebanks.enhanced import count_dropped


def _treebank(folder: str, commit: str, prefix: str, **checksums: str) -> dict[str, RawFile]:
    repository = "UniversalDependencies/" + folder.partition("-r1")[0]
    files = {}
    for split, checksum in checksums.items():
        name = f"{prefix}-ud-{split}.conllu"
        files[split] = RawFile(f"ud/{folder}/{name}", checksum, github(repository, commit, name))
    return files


TREEBANKS = {
    "English-EWT": _treebank(
        "UD_English-EWT",
        "15d613d8447b3478787d4c278730a1e48a945efb",
        "en_ewt",
        train="3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
        dev="531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
        test="e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
    ),
    "English-PUD": _treebank(
        "UD_English-PUD",
        "f16eba4ae7f3d161870ed320676c5088b8fa476c",
        "en_pud",
        test="c80584f2bc2b31d5bada78a1136f9feec7ac49e5e18898db02dea434b5b8f0aa",
    ),
    "Chinese-GSDSimp": _treebank(
        "UD_Chinese-GSDSimp",
        "eb3aed31ebb170897405ee5cd1db83a1a0b11864",
        "zh_gsdsimp",
        dev="342a2969df6d6d08bdc25dbc067c93c86ab3099bb054a9921ae7067cbc2c53ad",
        test="573f59b799b499a920d2d5bdc0e3c1dbd7bcacf86bdece4334ecbd03e21b6150",
    ),
    "Chinese-GSD-r1.4": _treebank(
        "UD_Chinese-GSD-r1.4",
        "1daf680fe41f39e71cfe83311121cbd13f954d2e",
        "zh",
        train="94c1ad7f8f7d545169bafbef367852b965ec5eada13d614d8e8b6b9297ee6d0d",
        dev="574a2c826fc4207530be65b9cd9d8d9611a9749716ab1e3349ec681b93c7a42f",
        test="c5fe2733ca4a118725fc06d6a7dbce9952254a4a174f3bd75e13ab4d504e9970",
    ),
    "Hebrew-HTB": _treebank(
        "UD_Hebrew-HTB",
        "a6d496c877d0d07d97bcfdb2de11d245ef94256a",
        "he_htb",
        dev="4c7fcc2df3eeec7e0e06841cd2027d2c6f0fe7519758f56a8775ba0a5c6c6640",
        test="026fcebd2e953776fe9e954ae5506a2c9d1a7449266ce0cbe76b3297ed793ce7",
    ),
}


class UD(GraphDataset):
    """A treebank of Universal Dependencies, with each sentence as from :func:`gtree.read_conllu`.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``. Not every treebank has all three.
        treebank: ``"English-EWT"``, ``"English-PUD"``, ``"Chinese-GSDSimp"``,
            ``"Chinese-GSD-r1.4"`` or ``"Hebrew-HTB"``.
        enhanced: Give the DAGs of enhanced dependencies, in which a word may have several heads.
            Only the English treebanks have them.
        **options: See :class:`GraphDataset`.
    """

    def __init__(
        self,
        split: str = "train",
        *,
        treebank: str = "English-EWT",
        enhanced: bool = False,
        **options: Any,
    ) -> None:
        if treebank not in TREEBANKS:
            raise ValueError(
                f"The treebanks are {', '.join(TREEBANKS)}; got {treebank!r}. "
                "Read any other with gtree.read_conllu."
            )
        self.treebank, self.enhanced = treebank, enhanced
        self.language = Path(TREEBANKS[treebank]["test"].path).name[:2]
        super().__init__(TREEBANKS[treebank], split, **options)

    def variant(self) -> str:
        return "enhanced, in sentence order" if self.enhanced else ""

    def read(self, path: Path) -> list[Data]:
        return list(read_conllu(path, enhanced=self.enhanced, dropped=[]))

    def review(self, graphs: list[Data]) -> None:
        if self.enhanced and (count := sum(map(count_dropped, graphs))):
            warnings.warn(
                f"{self.treebank}: {count:,} enhanced arcs were dropped to break cycles. "
                "gtree.read_conllu lists them in dropped=.",
                stacklevel=4,
            )
