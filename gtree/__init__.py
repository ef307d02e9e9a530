"""Tree and DAG layers for PyTorch Geometric.

Names are imported when they are first used, so that ``import gtree`` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gtree.support.services import provide
from gtree.support.version import VERSION

__version__ = VERSION

provide(
    train="gtree.training.run:train",
    load="gtree.storage.folder:load",
    recipes="gtree.recipes:RECIPES",
)

if TYPE_CHECKING:
    from gtree import (
        datasets,
        expressions,
        graph,
        io,
        nn,
        tasks,
        training,
        transforms,
        viz,
    )
    from gtree.datasets.named import register_dataset
    from gtree.encoders.layers import register_layer
    from gtree.graph import PackedGraphs, Schedule, TreeLoader
    from gtree.io.circuits.aiger import read_aiger
    from gtree.io.code.languages import from_code
    from gtree.io.code.python import from_ast
    from gtree.io.formats import register_format
    from gtree.io.graphs.files import read_graphs
    from gtree.io.graphs.networkx import from_networkx, to_networkx
    from gtree.io.images import read_images
    from gtree.io.nested.values import from_json
    from gtree.io.shards import Shards, write_shards
    from gtree.io.text.marked import from_marked
    from gtree.io.text.prolog import to_prolog
    from gtree.io.text.spacy import from_spacy, from_text
    from gtree.io.text.vectors import read_vectors
    from gtree.io.treebanks.brackets import read_brackets, write_brackets
    from gtree.io.treebanks.conllu import read_conllu, write_conllu
    from gtree.shipping.writing import export
    from gtree.storage.folder import load
    from gtree.support.files import File
    from gtree.support.registry import register_task
    from gtree.tasks.game.propositions import propositions
    from gtree.training.comparison import compare
    from gtree.training.evaluation import evaluate
    from gtree.training.run import train
    from gtree.viz import draw

_HOMES = {
    "File": "support.files",
    "PackedGraphs": "graph",
    "Schedule": "graph",
    "Shards": "io.shards",
    "TreeLoader": "graph",
    "compare": "training.comparison",
    "draw": "viz",
    "evaluate": "training.evaluation",
    "export": "shipping.writing",
    "from_ast": "io.code.python",
    "from_code": "io.code.languages",
    "from_json": "io.nested.values",
    "from_marked": "io.text.marked",
    "from_networkx": "io.graphs.networkx",
    "from_spacy": "io.text.spacy",
    "from_text": "io.text.spacy",
    "load": "storage.folder",
    "propositions": "tasks.game.propositions",
    "read_aiger": "io.circuits.aiger",
    "read_brackets": "io.treebanks.brackets",
    "read_conllu": "io.treebanks.conllu",
    "read_graphs": "io.graphs.files",
    "read_images": "io.images",
    "read_vectors": "io.text.vectors",
    "register_dataset": "datasets.named",
    "register_format": "io.formats",
    "register_layer": "encoders.layers",
    "register_task": "support.registry",
    "to_networkx": "io.graphs.networkx",
    "to_prolog": "io.text.prolog",
    "train": "training.run",
    "write_brackets": "io.treebanks.brackets",
    "write_conllu": "io.treebanks.conllu",
    "write_shards": "io.shards",
}

__all__ = [
    "File",
    "PackedGraphs",
    "Schedule",
    "Shards",
    "TreeLoader",
    "compare",
    "datasets",
    "draw",
    "evaluate",
    "export",
    "expressions",
    "from_ast",
    "from_code",
    "from_json",
    "from_marked",
    "from_networkx",
    "from_spacy",
    "from_text",
    "graph",
    "io",
    "load",
    "nn",
    "propositions",
    "read_aiger",
    "read_brackets",
    "read_conllu",
    "read_graphs",
    "read_images",
    "read_vectors",
    "register_dataset",
    "register_format",
    "register_layer",
    "register_task",
    "tasks",
    "to_networkx",
    "to_prolog",
    "train",
    "training",
    "transforms",
    "viz",
    "write_brackets",
    "write_conllu",
    "write_shards",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gtree.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"gtree.{name}")
    raise AttributeError(f"module 'gtree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
