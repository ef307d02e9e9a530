"""The EPFL benchmark circuits, with simulated labels."""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.io.circuits.aiger import read_circuit
from gtree.io.circuits.circuit import Circuit
from gtree.io.circuits.meetings import MEETINGS

_COMMIT = "94e25f33b9bcbaa155e20ceedc6f6dc45bdffddf"
_CHECKSUMS = {
    "adder": "60a28c90dc413ab479e07aba13185ae71ab7ffd3fd256c5e631212ee46170bcd",
    "arbiter": "0eacc0a97717bbc91f732ce6814bbfcdefa8a0b65b13ade6f002e35d0e585d82",
    "bar": "28a3d895fe2821d4dcd04230751a059cb31ff5e28285a61ff7778cf71fb61da3",
    "cavlc": "125e0fdeb41ccadac5e6ada71f3c416fd026cfcbc8e75ad1c6b57ddc2b100f31",
    "ctrl": "9da22b9ba9917569878d750926623d3920a4cd985a0980cc65763c5d3ac0e78b",
    "dec": "38def606e795975e469273411ee9217bc43656c57e6f6eeda3ea640452fa3443",
    "div": "e65955ae0931e5c7ed91a6210f0f6e6b7bd95eaeef1ffddcfb3e7ec633ed5d82",
    "hyp": "b0be478cd838b5fb7bb91ee695aae9e5e8a6ddb3035f965461bb709c21386549",
    "i2c": "3f6ab413a3f745c87811fa6565d972146f1f4e6ede78fae71fcb16e469b9b213",
    "int2float": "ad280bdb8331591998b8184ff70ad00d31184649c245796965fc6777e3016bab",
    "log2": "146f031921372d0dc47c73ad2c82ce4e7413caff725204b7938a4cf61b1f15cb",
    "max": "9a7c45c95cec2afbfd418468d8b5ff6a33161c591892e34ba34ff6ed3fbbb1a9",
    "mem_ctrl": "390d601836717129b903a5ecc8fd96b41d322d26895d666b303c64b796bd0d1d",
    "multiplier": "543555652101e587c1d1b18a38eb18dfebcb5f85e63e35c781361aa26888946e",
    "priority": "9123187c4169189f53f17a84367c4bd5f749b13298f9619ef601c5de4ee90678",
    "router": "fe8d13d4efe05fc3400ab8c94c0d1ce07ee24dd2ec106f7ae3d24e962e80efbd",
    "sin": "e1a649d2eca27337787cb4aed79abe120f49597975beaed8bffd6a329c2664b3",
    "sqrt": "2fdf59877a0f1ceba46a2a3aca5457e05c47ac24ceb69839a4c12d071cf62300",
    "square": "c3fe8598cf501743043cf573b7226478a06be9dfb180d17bca77cdfbe667d784",
    "voter": "10ea098f4fca120ba55dd1abd5fab34d6a4df6099c4f411bc8592a27f9caf324",
}
_ARITHMETIC = "adder bar div hyp log2 max multiplier sin sqrt square"
_HELD_OUT = {
    "dev": ["i2c", "max", "sin"],
    "test": ["bar", "cavlc", "log2", "mem_ctrl", "square", "voter"],
}
_DESIGNS = {
    "train": [name for name in _CHECKSUMS if name not in _HELD_OUT["dev"] + _HELD_OUT["test"]],
    **_HELD_OUT,
    **{f"{split}-whole": names for split, names in _HELD_OUT.items()},
}
SPLITS = tuple(_DESIGNS)

_CONES, _LARGE_CONES = (100, 20, 200), (4, 500, 2000)
"""How many cones a design gives at most, and their least and greatest number of gates."""


def _file(name: str) -> RawFile:
    folder = "arithmetic" if name in _ARITHMETIC.split() else "random_control"
    url = github("lsils/benchmarks", _COMMIT, f"{folder}/{name}.aig")
    return RawFile(f"epfl/{name}.aig", _CHECKSUMS[name], url)


class EPFL(GraphDataset):
    """And-inverter circuits, as :func:`gtree.read_aiger` gives them with ``labelled=True``.

    Args:
        split: ``"train"``, ``"dev"`` and ``"test"`` have up to 100 cones of 20 to 200 gates from
            each of their designs. ``train`` also has up to 4 of 500 to 2,000 gates. No design is
            in two of them. ``"dev-whole"`` and ``"test-whole"`` have those designs uncut.
        **options: See :class:`GraphDataset`.
    """

    def __init__(self, split: str = "train", **options: Any) -> None:
        files = {part: list(map(_file, names)) for part, names in _DESIGNS.items()}
        super().__init__(files, split, **options)

    def variant(self) -> str:
        return f"{self.split} {_CONES} {_LARGE_CONES} {MEETINGS} meetings"

    def read(self, path: Path) -> list[Data]:
        design = read_circuit(path)
        if self.split.endswith("-whole"):
            return [design.graph(labelled=True).update({"source": path.stem})]
        sizes = [_CONES, _LARGE_CONES] if self.split == "train" else [_CONES]
        return [
            cone.graph(labelled=True).update({"source": f"{path.stem}, gate {cone.outputs[0]}"})
            for count, fewest, most in sizes
            for cone in islice(_cones(design, fewest, most), count)
        ]


def _cones(design: Circuit, fewest: int, most: int) -> Iterator[Circuit]:
    draw = random.Random(0)
    for top in draw.sample(list(design.gates), len(design.gates)):
        cone = design.cone(top, draw.randint(fewest, most))
        if len(cone.gates) >= fewest:
            yield cone
