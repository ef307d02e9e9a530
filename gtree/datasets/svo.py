"""Three-word sentences for TreeHeap's shallow experiment."""

from itertools import permutations, product

from torch_geometric.data import Data

from gtree.graph import from_heads

_GRID = (
    ("goats", "crows", "foxes", "otters"),
    ("carry", "hide", "steal", "sniff"),
    ("plums", "shells", "twigs", "crumbs"),
)
_NAMES, _VERBS = ("Ada", "Ben", "Cleo", "Dev"), ("thanks", "visits", "teaches")
_NEW_GRID = ("pilots", "bakers"), ("paint", "weigh"), ("kites", "crates")
_MORE = {
    "train": ["Ada visits goats", "crows hide Ben", "Cleo teaches otters", "foxes sniff Dev"],
    "test": [],
    "ood": ["Eli greets Fay", "Fay greets Eli"],
}


def load_svo(split: str = "train") -> list[Data]:
    """Return three-word sentences of subject, verb and object, as dependency trees.

    They are the data of a small experiment with ``TreeHeap``.

    Args:
        split: ``"train"`` (63 sentences), ``"test"`` (17), or ``"ood"`` (10 sentences that are out
            of distribution: none of their words occurs in training).
    """
    if split not in _MORE:
        raise ValueError(f"The splits are {', '.join(_MORE)}; got {split!r}.")
    lines: dict[str, list[list[str]]] = {"train": [], "test": []}
    for s, v, o in product(range(4), repeat=3):
        line = [_GRID[0][s], _GRID[1][v], _GRID[2][o]]
        lines["train" if (s + 2 * v + 3 * o) % 5 else "test"].append(line)
    for i, j in permutations(range(4), 2):
        line = [_NAMES[i], _VERBS[(i + j) % 3], _NAMES[j]]
        lines["train" if (i + j) % 3 else "test"].append(line)
    lines["ood"] = list(map(list, product(*_NEW_GRID)))
    return [
        from_heads([1, -1, 1], words, ["NOUN", "VERB", "NOUN"], ["nsubj", "root", "obj"])
        for words in (*lines[split], *map(str.split, _MORE[split]))
    ]
