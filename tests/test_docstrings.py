"""The examples in docstrings run as they stand, and the main names have one."""

import ast
import re
import shutil
from inspect import getdoc
from operator import attrgetter
from pathlib import Path
from textwrap import dedent

import pytest

import gtree
import gtree.datasets.named

ROOT = Path(__file__).parents[1]
MAIN = """train load compare evaluate export draw from_text from_marked from_ast from_networkx
read_conllu read_brackets read_graphs Schedule TreeLoader nn.TreeConv nn.ChildSumTreeLSTM
nn.NaryTreeLSTM nn.Bidirectional nn.Topological nn.DAGNN nn.TreeHeap nn.PrediNet nn.TreeDecoder
nn.root_pool graph.from_heads transforms.Binarize transforms.Vocabulary transforms.PruneToPath"""


def examples():
    for file in sorted((ROOT / "gtree").rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef | ast.FunctionDef):
                found = re.search(
                    r"^Example::\n((?:\n|    .*)+)", ast.get_docstring(node) or "", re.M
                )
                if found:
                    yield pytest.param(dedent(found[1]), id=f"{file.stem}.{node.name}")


@pytest.mark.parametrize("code", list(examples()))
def test_example(code, nlp, samples, tmp_path, monkeypatch, capsys):
    """Each may take ``gtree`` and ``torch`` as imported. A comment after a print is its output."""
    shutil.copytree(samples, tmp_path / "datasets" / "samples")
    monkeypatch.chdir(tmp_path)
    tasks = gtree.tasks
    for registry in (tasks.TASKS, tasks.LAYERS, gtree.datasets.named.NAMED, gtree.io.FORMATS):
        monkeypatch.setattr(registry, "_entries", dict(registry))
    exec(f"import gtree, torch\n{code}", {"__name__": "__main__"})
    printed = capsys.readouterr().out.splitlines()
    assert set(re.findall(r"^print\(.*\)  # (.*)", code, re.M)) <= set(printed)


def test_the_main_names_have_an_example():
    assert [
        name for name in MAIN.split() if "Example::" not in getdoc(attrgetter(name)(gtree))
    ] == []
