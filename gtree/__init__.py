"""Tree and DAG layers for PyTorch Geometric.

Names are imported when they are first used, so that ``import gtree`` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gtree import (
        datasets,
        expressions,
        graph,
        io,
        kernels,
        nn,
        tasks,
        training,
        transforms,
        viz,
    )
    from gtree.datasets.named import register_dataset
    from gtree.graph import PackedGraphs, Schedule, TreeLoader
    from gtree.io.brackets import read_brackets, write_brackets
    from gtree.io.conllu import read_conllu, write_conllu
    from gtree.io.graph_files import read_graphs
    from gtree.io.images import read_images
    from gtree.io.marked import from_marked
    from gtree.io.networkx import from_networkx, to_networkx
    from gtree.io.prolog import to_prolog
    from gtree.io.python import from_ast
    from gtree.io.shards import Shards, write_shards
    from gtree.io.spacy import from_spacy, from_text
    from gtree.io.text import File
    from gtree.io.vectors import read_vectors
    from gtree.registry import register_task
    from gtree.shipping import export
    from gtree.tasks.layers import register_layer
    from gtree.tasks.propositions import propositions
    from gtree.training.comparison import compare
    from gtree.training.evaluation import evaluate
    from gtree.training.folder import load
    from gtree.training.run import train
    from gtree.viz import draw

_HOMES = {
    "File": "io.text",
    "PackedGraphs": "graph",
    "Schedule": "graph",
    "Shards": "io.shards",
    "TreeLoader": "graph",
    "compare": "training.comparison",
    "draw": "viz",
    "evaluate": "training.evaluation",
    "export": "shipping",
    "from_ast": "io.python",
    "from_marked": "io.marked",
    "from_networkx": "io.networkx",
    "from_spacy": "io.spacy",
    "from_text": "io.spacy",
    "load": "training.folder",
    "propositions": "tasks.propositions",
    "read_brackets": "io.brackets",
    "read_conllu": "io.conllu",
    "read_graphs": "io.graph_files",
    "read_images": "io.images",
    "read_vectors": "io.vectors",
    "register_dataset": "datasets.named",
    "register_layer": "tasks.layers",
    "register_task": "registry",
    "to_networkx": "io.networkx",
    "to_prolog": "io.prolog",
    "train": "training.run",
    "write_brackets": "io.brackets",
    "write_conllu": "io.conllu",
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
    "from_marked",
    "from_networkx",
    "from_spacy",
    "from_text",
    "graph",
    "io",
    "kernels",
    "load",
    "nn",
    "propositions",
    "read_brackets",
    "read_conllu",
    "read_graphs",
    "read_images",
    "read_vectors",
    "register_dataset",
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
