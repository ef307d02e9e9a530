"""Formulas and computation graphs: logic, ListOps and neural architectures. None needs spaCy."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.datasets.base import GraphDataset
from gtree.datasets.sources import RawFile, github
from gtree.graph import join_pair, make_graph
from gtree.graph.notation import BRACKETS, GRAPH, S_EXPRESSION
from gtree.io.code.formulas import read_formula
from gtree.support.files import read_lines

_LOGIC_URL = github(
    "sleepinyourhat/vector-entailment",
    "360abf10fcb09857948c9b33acf4bbaa8080ae32",
    "propositionallogic",
)
_LOGIC_SUMS = {
    "train0": "6b7679d24a5121e747bbb6e1606c33773ef2803d2f1e3e5961f396bfe6d5ead1",
    "train1": "b18140de23966481c20d6d4cac1f014322f760d6f891f643ff4beca48df1d347",
    "train2": "b08cfe4e89fa941d053b7ba229f3743d25d0a73235c628bf45da645336ecc22a",
    "train3": "ab0dd5694b97815ed29d2be7016790ba78b5173b68df5702ed4d0f9cad087041",
    "train4": "ca53b91edcb966330ca6a4241ca313932f3dd897ce7af18b2446e6c551bb63fc",
    "train5": "8c6db46c7527aea7f685400075c2cebad2a36acb4904371c052827f3769baa00",
    "train6": "ab507a99dcd2f7a2c4a3c81fbdbf0e55e1169d48f1be177ee8278778f34cf141",
    "test0": "0f0f47ea2699b52c8e49d84466afdae457111320669b328e752b690d21dab0ef",
    "test1": "d846fd8e2e10c44b95796cd31a3ea9056bd2ab7e510447e92172d252b5a4ebcf",
    "test2": "74d3b9346bbdff39e9f6bd81bb84446309b3918e4d6dbae820280958c935fb82",
    "test3": "c22eb4b2120fd2599eea1772ff2983e44b5e5501f17bfedc7f526ab6ddea9557",
    "test4": "171a5b9ff84c8c8972662d7ee84d9bae88a0b0caf121c779e1898d08ff23d056",
    "test5": "4456aab62f4189a95645822d7fd22b8b12ebadc15679fb37ed93921d1ee11004",
    "test6": "b99fa4c2b48db710213cbfcf948ab08fdaf327c07f5e7fa978747f1cf73c53d0",
    "test7": "9951b19945ea6b7b388118b05ac497b197aba7e24fbd501c5d9cf71f57433da5",
    "test8": "8b653190922c9b5902339714e79d22654e0f34e61d691e0d592589a92882bc30",
    "test9": "6d404315b4e0b15e70084f621f7e9677deebf7378016b0df95fbb63487851ed5",
    "test10": "bb3b3d312bb3223bdad030695d6004dc9d1d6131fe26a5531f2e54cc1bd1e780",
    "test11": "f6ee99fac9b1459448f6b2dc0a263fab7493d9a1e05ed1d32e0674031aa4fda5",
    "test12": "37d63e62b894cd2f25977d3092c71da23244cbadcfa12909183f57da938abb9f",
}
_LOGIC = {n: RawFile(f"proplogic/{n}", s, f"{_LOGIC_URL}/{n}") for n, s in _LOGIC_SUMS.items()}
_TRAINING = [_LOGIC[f"train{operators}"] for operators in range(7)]
LONGER_TESTS = tuple(f"test{operators}" for operators in range(7, 13))

_LISTOPS = RawFile(
    "listops/test_d20s.tsv",
    "71335416e6896e8dd8dc69281c8ed9b37316382d05d3705d660461564e843840",
    github(
        "nyu-mll/spinn",
        "0e24a35c7be00e9f67814b0c846c3095cfe7632b",
        "python/spinn/data/listops/test_d20s.tsv",
    ),
)
_ARCHITECTURES = RawFile(
    "dvae_na/final_structures6.txt",
    "fea9a7dde1545e7d3bd58fd4b9c3db08a89c18e0351f770cde2fe530c4791725",
    github(
        "muhanzhang/D-VAE", "3569a4a3bf5ecf8e12ae548e0d22e72062d29e26", "data/final_structures6.txt"
    ),
)


class _Formulas(GraphDataset):
    is_cached = False  # Reading the formulas is as fast as reading a cache.

    def __init__(self, files: Any, split: str, *, operators: bool, **options: Any) -> None:
        self.operators = operators
        super().__init__(files, split, **options)

    def _tree(self, text: str) -> Data:
        if self.operators:
            return read_formula(self._with_operators_first(text), S_EXPRESSION)
        return read_formula(text, BRACKETS)

    @staticmethod
    def _with_operators_first(text: str) -> str:
        raise NotImplementedError


class Logic(_Formulas):
    """Pairs of formulas of propositional logic, labelled with the logical relation between the two.

    Each pair is one graph, as from :func:`gtree.graph.join_pair`, with the relation as ``label``.

    Args:
        split: ``"train"`` and ``"dev"`` have formulas of up to 6 operators, and ``"dev"`` is a
            fixed tenth of the training files. ``"test"`` has 0 to 12 operators. ``"test7"`` to
            ``"test12"`` are its parts with that number of operators.
        operators: Make each operator the parent of its arguments. By default the trees are the
            published ones, which are binary and have all symbols at the leaves.
        **options: See :class:`GraphDataset`.
    """

    def __init__(self, split: str = "train", *, operators: bool = False, **options: Any) -> None:
        tests = {name: file for name, file in _LOGIC.items() if name.startswith("test")}
        files = {"train": _TRAINING, "dev": _TRAINING, "test": list(tests.values()), **tests}
        super().__init__(files, split, operators=operators, **options)

    def read(self, path: Path) -> list[Data]:
        rows = [line.split("\t") for _, line in read_lines(path) if line.strip()]
        if self.split in ("train", "dev"):
            held = set(random.Random(0).sample(range(len(rows)), len(rows) // 10))
            rows = [row for i, row in enumerate(rows) if (i in held) == (self.split == "dev")]
        trees = {text: self._tree(text) for text in {text for row in rows for text in row[1:]}}
        return [join_pair(trees[a], trees[b]).update({"label": label}) for label, a, b in rows]

    @staticmethod
    def _with_operators_first(text: str) -> str:
        """``( a ( and b ) )`` becomes ``(and a b)``."""
        stack: list[list[str]] = []
        for token in text.split():
            if token == ")":
                right, left = stack.pop(), stack.pop()
                if left[0] in ("and", "or"):
                    stack.append(left + right)
                else:
                    parts = [right[0], *left, right[1]] if len(right) == 2 else left + right
                    stack.append([f"({' '.join(parts)})"])
            elif token != "(":
                stack.append([token])
        return stack[0][0]


_OPERATIONS = {"[MIN": min, "[MAX": max, "[MED": median, "[SM": lambda values: sum(values) % 10}
_DEPTH, _OPERATOR_SHARE = 20, 0.25
_LISTOPS_SIZES = {"dev": 5_000, "train": 90_000}
_LONG_LISTOPS = 500


class ListOps(_Formulas):
    """Nested operations on lists of digits, such as ``[MAX 2 [MIN 4 7 ] ]``, labelled by result.

    Args:
        split: ``"test"`` is the official file. The 90,000 formulas of ``"train"`` and the 5,000 of
            ``"dev"`` are generated by the same rules. No formula is in two of these.
            ``"test500"`` is the part of ``"test"`` with 500 tokens or more.
        operators: Make each operator the parent of its arguments. By default the trees are the
            published ones, which are binary and have all symbols at the leaves.
        max_tokens: Leave longer formulas out of ``"train"`` and ``"dev"``. The tests stay whole.
            Round brackets do not count as tokens.
        **options: See :class:`GraphDataset`.
    """

    def __init__(
        self,
        split: str = "train",
        *,
        operators: bool = False,
        max_tokens: int | None = None,
        **options: Any,
    ) -> None:
        self.max_tokens = max_tokens
        files = dict.fromkeys(("train", "dev", "test", "test500"), _LISTOPS)
        super().__init__(files, split, operators=operators, **options)

    def read(self, path: Path) -> list[Data]:
        rows = [line.split("\t") for _, line in read_lines(path) if line.strip()]
        if self.split == "test500":
            rows = [row for row in rows if _count_tokens(row[1]) >= _LONG_LISTOPS]
        elif self.split != "test":
            new = generate_listops({text for _, text in rows})
            for split, size in _LISTOPS_SIZES.items():
                rows = [next(new) for _ in range(size)]
                if split == self.split:
                    break
            if self.max_tokens is not None:
                rows = [row for row in rows if _count_tokens(row[1]) <= self.max_tokens]
        return [self._tree(text).update({"label": label}) for label, text in rows]

    @staticmethod
    def _with_operators_first(text: str) -> str:
        return text.replace("(", "").replace(")", "").replace("[", "(").replace("]", ")")


def _count_tokens(text: str) -> int:
    return sum(token not in "()" for token in text.split())


def generate_listops(known: set[str], seed: int = 0) -> Iterator[list[str]]:
    """Yield ``[result, formula]`` without end. Each formula is new, and is added to ``known``."""
    draw = random.Random(seed)

    def formula(depth: int) -> tuple[int, str]:
        if depth == _DEPTH or draw.random() > _OPERATOR_SHARE:
            digit = draw.randrange(10)
            return digit, str(digit)
        name = draw.choice(list(_OPERATIONS))
        values, texts = zip(*(formula(depth + 1) for _ in range(draw.randint(2, 5))), strict=True)
        text = "( " * (len(texts) + 1) + name + "".join(f" {token} )" for token in (*texts, "]"))
        return int(_OPERATIONS[name](values)), text  # type: ignore[operator]

    while True:
        value, text = formula(1)
        if text not in known:
            known.add(text)
            yield [str(value), text]


class NeuralArchitectures(GraphDataset):
    """Neural networks of six layers, each as a DAG of eight nodes with its accuracy as ``y``.

    A node's word is ``input``, ``output``, or the type of a layer, from ``op0`` to ``op5``.

    Args:
        split: ``"test"`` is the tenth that the authors of D-VAE hold out. ``"dev"`` is a tenth of
            their training data, and ``"train"`` is the rest.
        **options: See :class:`GraphDataset`.
    """

    def __init__(self, split: str = "train", **options: Any) -> None:
        super().__init__(dict.fromkeys(("train", "dev", "test"), _ARCHITECTURES), split, **options)

    def read(self, path: Path) -> list[Data]:
        lines = [line for _, line in read_lines(path) if line.strip()][1000:]
        random.Random(0).shuffle(lines)
        test = int(0.9 * len(lines))
        dev = test - test // 10
        chosen = {"train": lines[:dev], "dev": lines[dev:test], "test": lines[test:]}[self.split]
        return [_architecture(*json.loads(f"[{line}]")) for line in chosen]


def _architecture(rows: list[list[int]], accuracy: float) -> Data:
    edges = []
    for node, (_, *flags) in enumerate([*rows, [0]], 1):
        sources = [*(source for source, flag in enumerate(flags) if flag), node - 1]
        edges += [(source, node, rank) for rank, source in enumerate(sources)]
    words = ["input", *(f"op{row[0]}" for row in rows), "output"]
    return make_graph(edges, words).update({"y": torch.tensor(accuracy), "notation": GRAPH})
