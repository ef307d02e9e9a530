"""Where the compiled sweeps run, and the cells that have them."""

import copy
import random
from importlib.util import find_spec

import pytest
import torch

from gtree.nn import ChildSumTreeLSTM
from tests.graphs import bare
from tests.nn.cases import CELLS, gradients

NAMES = [name for name, case in CELLS.items() if "numba" in case.backends() and not case.needs]
every_compiled_cell = pytest.mark.parametrize("case", [CELLS[name] for name in NAMES], ids=NAMES)

_interpreted = pytest.mark.skipif(
    torch.cuda.is_available() or not find_spec("triton"), reason="needs Triton and no GPU"
)
NUMBA = pytest.param("numba", "cpu")
TORCH = pytest.param("torch", "cpu")
INTERPRETER = pytest.param("triton", "cpu", marks=_interpreted)
CARD = pytest.param("triton", "cuda", marks=pytest.mark.gpu)


def on(*targets):
    return pytest.mark.parametrize(("backend", "device"), targets)


def build(case, backend, in_channels=5, out_channels=19, **options):
    torch.manual_seed(0)
    options = case.options | options
    if out_channels % options.get("heads", 1):
        options["heads"] = 3 if out_channels % 3 == 0 else 1
    return case.kind(in_channels, out_channels, backend=backend, **options)


def random_dag(case, size, seed=0):
    """Several roots, shared children, gaps in the ranks and, where allowed, wide fans."""
    draw, edges = random.Random(seed), []
    most = 9 if case.kind is ChildSumTreeLSTM else case.arity
    for node in range(size // 2, size):
        ranks = draw.sample(range(most), draw.randint(1, most))
        edges += [(draw.randrange(node), node, rank) for rank in ranks]
    name = draw.sample(range(size), size)
    return bare([(name[child], name[parent], rank) for child, parent, rank in edges], size)


def results(layer, x, data, **options):
    """All states, and all gradients under a random upstream gradient."""
    x = x.detach().requires_grad_()
    edges = data.edge_index.to(x.device), data.edge_rank.to(x.device)
    states = layer(x, *edges, return_state=True, **options)
    return [*states, *gradients(states, [x, *layer.parameters()])]


def definition(layer):
    """The same weights on the propagate path, in float64."""
    twin = copy.deepcopy(layer).cpu().double()
    twin.backend = "propagate"
    return twin


def assert_near(got, expected, tolerance):
    for ours, exact in zip(got, expected, strict=True):
        assert ours.shape == exact.shape
        assert (ours.cpu().double() - exact.cpu()).norm() <= tolerance * exact.norm()
