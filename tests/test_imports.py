import subprocess
import sys
from importlib import import_module

import gtree


def run_without(packages, code):
    block = f"import sys; sys.modules.update(dict.fromkeys({packages!r}))\n"
    result = subprocess.run([sys.executable, "-c", block + code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_help_loads_nothing_heavy():
    code = "sys.argv = ['gtree', 'train', '--help']; import gtree.cli; gtree.cli.main()"
    assert "epochs" in run_without(["torch", "numpy", "spacy", "networkx"], code)


def test_the_layers_need_only_torch_and_pyg():
    absent = ["spacy", "conllu", "accelerate", "safetensors", "pooch", "rich", "typer", "scipy"]
    code = (
        "import torch, gtree, gtree.transforms\n"
        "print(gtree.nn.ChildSumTreeLSTM(3, 4)(torch.ones(2, 3), torch.tensor([[0], [1]])).shape)"
    )
    assert "[2, 4]" in run_without(absent, code)


def test_every_public_name_exists():
    assert all(getattr(gtree, name) for name in gtree.__all__)


def test_every_recipe_names_a_module_that_runs_it():
    for recipe in gtree.training.RECIPES.values():
        if name := getattr(recipe, "module", None):
            assert callable(import_module(name).run)


def test_the_component_that_spacy_always_imports_loads_no_pyg():
    code = "import gtree.shipping.component; print('loaded')"
    assert "loaded" in run_without(["torch_geometric"], code)
