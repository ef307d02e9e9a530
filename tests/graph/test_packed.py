import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.loader import DataLoader

from gtree import PackedGraphs
from gtree.graph import from_heads
from gtree.graph.packed import pack_in_chunks
from gtree.transforms import AddGNNEdges
from tests.graphs import assert_identical, chain, sentences


def dressed(data, number):
    size, large = data.num_nodes, (-1) ** number * 200**number
    tensors = {"x": torch.randn(size, 2), "y": torch.tensor(large), "row": torch.ones(1, 3).half()}
    return AddGNNEdges()(data).update(tensors | {"label": f"é{number}\n", "score": number / 2})


@given(st.lists(sentences() | st.just(from_heads([], [])), min_size=1, max_size=6), st.data())
def test_a_batch_is_what_pyg_makes(graphs, draw):
    graphs = [dressed(data.clone(), number) for number, data in enumerate(graphs)]
    chosen = draw.draw(st.lists(st.sampled_from(range(len(graphs))), min_size=1, max_size=5))
    packed = PackedGraphs.join(list(pack_in_chunks(graphs, 2)))
    ours, theirs = packed.batch(chosen), Batch.from_data_list([graphs[i] for i in chosen])
    assert (type(ours), ours.num_graphs) == (type(theirs), theirs.num_graphs)
    assert_identical([ours], [theirs])
    assert_identical(ours.to_data_list(), theirs.to_data_list())
    assert_identical(packed, graphs)


def test_it_is_a_sequence_that_the_stock_loader_takes():
    graphs = [chain(size) for size in (1, 300, 2)]
    packed = PackedGraphs(iter(graphs))
    assert_identical([packed[-1], *packed[1::-1]], graphs[::-1])
    assert_identical(DataLoader(packed, 2), DataLoader(graphs, 2))
    assert (len(PackedGraphs([])), packed.batch([]).num_graphs) == (0, 0)


def test_changes_to_what_it_hands_out_do_not_reach_it():
    packed = PackedGraphs([chain(2).update({"x": torch.zeros(2, 1)})])
    for data in (packed[0], packed.batch([0]), packed.collate()):
        data.x += 1
    assert not packed[0].x.any()


@pytest.mark.parametrize("most", [1, 2])
@pytest.mark.parametrize(
    ("second", "message"),
    [
        (Data(x=torch.ones(1, 2), y=1), "Graph 2: .* only some have 'y'"),
        (Data(x=torch.ones(1, 3)), "Graph 2: 'x' differs in type or shape"),
        (Data(x=torch.ones(1, 2).double()), "Graph 2: 'x' differs"),
        (Data(x={"a": 1}, num_nodes=1), "Graph 2: 'x' cannot be packed: it is a dict"),
        (Data(x=torch.ones(1, 2).bfloat16()), "Graph 2: 'x' cannot be packed.*BFloat16"),
        (HeteroData(), "Graph 2 is a HeteroData"),
    ],
)
def test_what_cannot_be_packed_is_named(second, message, most):
    with pytest.raises(ValueError, match=message):
        list(pack_in_chunks([Data(x=torch.ones(1, 2)), second], most))


@pytest.mark.parametrize(
    ("indices", "error"), [([2], IndexError), ([-1], IndexError), ([True, False], ValueError)]
)
def test_bad_indices(indices, error):
    with pytest.raises(error):
        PackedGraphs([chain(1), chain(2)]).batch(indices)
