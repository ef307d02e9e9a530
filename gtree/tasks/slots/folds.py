"""Cross-validated parses, so that training text is parsed as imperfectly as new text will be."""

import hashlib
import json
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.graph.convention import heads_of
from gtree.io.text.parsers import describe_parser, is_model_folder, load_parser
from gtree.support.cache import cached_parses, private_folder
from gtree.support.progress import announce
from gtree.support.services import service
from gtree.tasks.depend.trees import fingerprint

_OF_ONE_RUN = "tensorboard", "text_column", "pair_column", "label_column", "encoding"


def trained_parser(trees: Sequence[Data], dev: Any, settings: Mapping[str, Any]) -> str:
    """Train a parser on these trees and return its folder, which later runs find in the cache."""
    folder = _place([_digest(trees), _digest(dev or ()), settings])
    if not (is_model_folder(folder) and load_parser(folder).record.get("finished")):
        announce("Training a dependency parser.")
        service("train")("depend", trees, dev=dev, out=folder, resume=True, **settings)
    return str(folder)


def was_trained_on(folder: str, trees: Sequence[Data]) -> bool:
    """Whether the parser's training had over a quarter of these trees. A few may be chance."""
    seen = set(load_parser(folder).head.get("seen", ()) if is_model_folder(folder) else ())
    return sum(fingerprint(tree.words) in seen for tree in trees) > len(trees) / 4


def can_fold(count: int, folds: int) -> bool:
    """Whether so many trees leave each fold's parser one to train on, and one to hold out."""
    return count - math.ceil(count / folds) >= 2


def parses_by_folds(trees: Sequence[Data], folder: str, folds: int) -> Iterator[Data]:
    """Cut the trees into ``folds`` parts, and parse each by a parser trained on the others.

    Those parsers get the settings of the parser in ``folder``. The parts are consecutive, so that a
    document's words are new to its parser too.
    """
    name, settings = f"{describe_parser(folder)} {_digest(trees)}", _settings_of(folder)
    cuts = sorted({len(trees) * fold // folds for fold in range(folds + 1)})
    for fold, (start, end) in enumerate(pairwise(cuts), 1):
        others, key = [*trees[:start], *trees[end:]], f"{name} {start} {end}"
        parse = partial(
            _parse_by_new_parser, others, _place(key), settings, f"{fold} of {len(cuts) - 1}"
        )
        words = [tree.words for tree in trees[start:end]]
        yield from (from_heads(*lists) for lists in cached_parses(words, key, parse))


def _settings_of(folder: str) -> dict[str, Any]:
    """The parser's non-default settings. A fold's parser gets words, so needs no tokenizer."""
    parser = load_parser(folder)
    usual = vars(service("choose_settings")(type(parser), {}))
    had = {k: v for k, v in parser.record["settings"].items() if k not in _OF_ONE_RUN}
    settings = {name: value for name, value in had.items() if value != usual.get(name, value)}
    return settings | {"boundaries": "spacy", "language": "xx", "dev_share": 0.03}


def _parse_by_new_parser(
    trees: list[Data], place: Path, settings: dict[str, Any], fold: str, texts: list[Any]
) -> Iterator[Any]:
    if texts:
        announce(f"Training the parser of fold {fold}.")
        parser: Any = service("train")("depend", trees, out=place, resume=True, **settings)
        parses = parser.parse_split(parser.split(texts), cache=True)
        shutil.rmtree(place, ignore_errors=True)
        yield from ((heads_of(tree), tree.words, tree.tags, tree.relations) for tree in parses)


def _place(key: Any) -> Path:
    name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]
    return private_folder("parsers") / name


def _digest(trees: Sequence[Data]) -> str:
    digest = hashlib.sha256()
    for tree in trees:
        parts = [tree.words, tree.tags, tree.relations, heads_of(tree), tree.get("conllu")]
        digest.update(json.dumps(parts).encode())
    return digest.hexdigest()
