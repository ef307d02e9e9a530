import pytest
import torch

from gtree import PackedGraphs, TreeLoader, nn, write_shards
from tests.graphs import chain, full_binary

SIZES = [1 + number * 7 % 13 for number in range(203)]


@pytest.fixture(params=["memory", "shards"], scope="module")
def store(request, tmp_path_factory):
    graphs = [chain(size).update({"y": number}) for number, size in enumerate(SIZES)]
    if request.param == "memory":
        return PackedGraphs(graphs)
    shards = write_shards(graphs, tmp_path_factory.mktemp("shards"), shard_size=30)
    shards.window = 48
    return shards


def numbers(loader):
    return [batch.y.long().tolist() for batch in loader]


def test_each_pass_has_every_graph_once_in_full_batches(store):
    loader = TreeLoader(store, 10, shuffle=True)
    first, second = numbers(loader), numbers(loader)
    assert [len(batch) for batch in first] == [10] * 20 + [3]
    assert len(loader) == 21
    assert sorted(n for batch in first for n in batch) == list(range(203))
    assert second != first == numbers(TreeLoader(store, 10, shuffle=True))
    assert first != numbers(TreeLoader(store, 10, shuffle=True, seed=1))
    assert max(first[0]) - min(first[0]) > 48  # From all over the corpus.


def test_without_shuffling_the_order_stays(store):
    assert [n for batch in numbers(TreeLoader(store, 7)) for n in batch] == list(range(203))


@pytest.mark.parametrize(
    ("max_nodes", "batch_size"), [(10, None), (40, None), (40, 5), (999, None)]
)
def test_a_batch_is_filled_to_the_node_budget(store, max_nodes, batch_size):
    batches = numbers(TreeLoader(store, batch_size, max_nodes=max_nodes, shuffle=True))
    assert sorted(n for batch in batches for n in batch) == list(range(203))
    for batch, following in zip(batches, [*batches[1:], None], strict=True):
        nodes = sum(SIZES[n] for n in batch)
        assert len(batch) == 1 or (nodes <= max_nodes and len(batch) <= (batch_size or 203))
        assert not following or len(batch) == batch_size or nodes + SIZES[following[0]] > max_nodes


def test_processes_share_each_batch(store):
    parts = [TreeLoader(store, 67, shuffle=True, rank=rank, world_size=3) for rank in range(3)]
    for whole, *own in zip(TreeLoader(store, 67, shuffle=True), *parts, strict=True):
        assert sorted(n for batch in own for n in batch.y) == sorted(whole.y)
        assert [batch.share for batch in own] == [len(batch) / len(whole) for batch in own]
    assert [len(batch) for batch in own] == [1, 1, 0]


def test_the_schedule_moves_with_its_batch(device):
    (batch,) = TreeLoader([full_binary(1), full_binary(2)], 2)
    batch, layer = batch.to(device), nn.NaryTreeLSTM(3, 4).to(device)
    inputs = torch.randn(10, 3, device=device), batch.edge_index, batch.edge_rank
    assert batch.schedule.level.device.type == device
    assert torch.equal(layer(*inputs, schedule=batch.schedule), layer(*inputs))


@pytest.mark.parametrize("options", [{}, {"max_nodes": 0}, {"batch_size": 1, "rank": 1}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=r"positive|rank"):
        TreeLoader([chain(2)], **options)
