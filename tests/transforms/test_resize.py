import pytest
import torch
from torch_geometric.data import Batch

import gtree
from gtree.graph import PackedGraphs, from_heads
from gtree.transforms import (
    Binarize,
    Chain,
    CollapseUnaries,
    ControlTree,
    JoinRoots,
    SimplifyTreebank,
)

KINDS = [Binarize, Chain, CollapseUnaries, JoinRoots, SimplifyTreebank]
KINDS += [lambda: ControlTree("balanced")]


def forest():
    """Each of the transforms changes its number of nodes."""
    return from_heads([4, 4, 4, -1, 5, -1], [*"abcd", "", ""], ["-NONE-", *"BCDPS"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["y", "u", "graph_features"])
def test_a_tensor_of_the_graph_is_known_by_its_name(kind, name):
    values = torch.arange(6.0)
    result = kind()(forest().update({name: values, "own": values}))
    assert torch.equal(result[name], values)
    assert len(result.own) == result.num_nodes != 6


@pytest.mark.parametrize("kind", KINDS)
def test_or_by_a_graph_of_another_size(kind):
    values, small = torch.arange(6.0), from_heads([-1], ["a"])
    transform = kind()
    graphs = [transform(data.update({"topic": values})) for data in (small, forest())]
    assert PackedGraphs(graphs)[1].topic.tolist() == values.tolist()

    transform = kind()
    transform(forest().update({"topic": values}))
    with pytest.warns(UserWarning, match="Name it 'graph_topic'"):
        transform(small)


def test_origins_stay_in_their_own_trees_in_a_batch():
    graphs = [Binarize()(data) for data in (forest(), from_heads([1, -1], ["a", "b"]))]
    batch = Batch.from_data_list(graphs)
    assert torch.equal(batch.batch[batch.origin_index], batch.batch)
    assert torch.equal(batch.origin_index, batch.origin + batch.ptr[batch.batch])
    assert set(Binarize.inverse(batch[1]).keys()) == set(forest().keys())
    with pytest.raises(ValueError, match="before batching"):
        Binarize.inverse(batch)
    assert "origin_index" not in gtree.transforms.Chain()(graphs[0])
