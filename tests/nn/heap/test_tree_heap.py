from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize, one_hot
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCNConv
from torch_geometric.utils import scatter

from gtree import nn
from gtree.graph import Schedule, from_heads
from gtree.nn.heap.kernels import _thermometer_code, _tree_places
from tests.graphs import sentences

KERNELS = {
    "position": lambda: nn.PositionKernel(4),
    "content": lambda: nn.ContentKernel(3, 5),
    "structure": lambda: nn.StructureKernel(3, 5),
    "sequence": lambda: nn.SequenceKernel(3, 5),
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


def build(kernel="content", **options):
    layer = nn.TreeHeap(3, 4, kernel=KERNELS[kernel](), **options).double()
    torch.nn.init.normal_(layer.address.weight)
    return layer


def test_the_papers_write():
    layer = nn.TreeHeap(2, kernel=nn.PositionKernel(3), discard=False)
    assert sum(p.numel() for p in layer.parameters()) == 9
    torch.nn.init.normal_(layer.address.weight)
    word_id, asked = torch.tensor([4, 2, 4]), torch.tensor([[4, 2, 0]])
    M = layer.address.weight.softmax(0) @ one_hot(word_id).float()
    assert_close(layer(torch.randn(3, 2)).mass(word_id, asked), M[range(3), asked[0]].view(1, 3))


@pytest.mark.parametrize("discard", [False, True])
def test_a_slots_distribution_is_that_of_all_writes_without_a_collision(discard):
    layer, x = build(discard=discard), torch.randn(3, 3).double()
    logits = layer.address(layer.kernel(x, None, None))
    choice = torch.cat([logits, logits.new_zeros(3, int(discard))], dim=1).softmax(1)
    heap = layer(x)
    assert_close(heap.writes, choice[:, :3])
    for slot in range(3):
        held = torch.zeros(4).double()
        for chosen in product(range(choice.size(1)), repeat=3):
            if chosen.count(slot) < 2:
                held[chosen.index(slot) if slot in chosen else 3] += choice[range(3), chosen].prod()
        held = held / held.sum()
        assert_close((heap.tokens[:, slot], 1 - heap.filled[0, slot]), (held[:3], held[3]))
        assert_close(heap.read(slot)[0], held[:3] @ layer.value(x))


def test_without_competition_each_slot_is_a_softmax_over_tokens():
    layer, x = build(exclusive=False), torch.randn(4, 3).double()
    logits = layer.address(layer.kernel(x, None, None))
    assert_close(layer(x).tokens, torch.cat([logits, logits.new_zeros(1, 3)]).softmax(0)[:4])


@every_kernel
@given(st.lists(sentences(), min_size=1, max_size=4), st.integers(0, 3))
def test_a_batch_equals_its_graphs(kernel, graphs, depth):
    layer, batch = build(kernel, depth=depth), Batch.from_data_list(graphs)
    x = torch.randn(batch.num_nodes, 3).double()
    heap = layer(x, batch.edge_index, batch.batch, len(graphs) + 1)
    for number, data in enumerate(graphs):
        own = batch.batch == number
        alone = layer(x[own], data.edge_index)
        assert_close((heap.vectors[number], heap.tokens[own]), (alone.vectors[0], alone.tokens))
    assert_close(scatter(heap.tokens, heap.batch, dim_size=len(heap)), heap.filled)
    assert not heap.filled[-1].any()
    assert not heap.vectors[-1].any()


@every_kernel
def test_gradients(kernel, device):
    layer, tree = build(kernel, depth=2).to(device), from_heads([1, -1, 3, 1], "abcd").to(device)
    gold = torch.tensor([[1, 0, 3, -1, -1, 2, -1]], device=device)

    def work(x):
        heap = layer(x, tree.edge_index)
        return heap.vectors, heap.filled, heap.log_prob(gold)

    x = torch.randn(4, 3).double().to(device).requires_grad_()
    assert torch.autograd.gradcheck(work, [x], nondet_tol=1e-12)


@pytest.mark.parametrize("scale", [1e2, 1e4])
def test_a_certain_and_wrong_write_can_still_be_learned_from(scale):
    layer = nn.TreeHeap(1, kernel=nn.PositionKernel(3))
    layer.address.weight.data = scale * torch.eye(3)
    heap = layer(torch.ones(3, 1))
    loss = -heap.log_prob(torch.tensor([[1, -1, 2]])).sum()
    loss.backward()
    assert heap.best()[0].tolist() == [[0, 1, 2]]
    assert scale < loss < 4 * scale
    assert layer.address.weight.grad[0, 1] <= -1
    assert layer.address.weight.grad.isfinite().all()


def test_no_slot_holds_a_token_of_another_graph():
    heap = build()(torch.randn(2, 3).double(), batch=torch.tensor([0, 1]))
    impossible = heap.log_prob(torch.tensor([[0, 1, -1], [0, 1, -1]])).isinf()
    assert impossible.tolist() == [[False, True, False], [True, False, False]]


def test_what_each_kernel_depends_on():
    x, other = torch.randn(2, 4, 3)
    trees = [from_heads(heads, "abcd").edge_index for heads in ([1, -1, 1, 2], [1, -1, 1, 1])]
    batch, found = torch.zeros(4, dtype=torch.long), {}
    for name, make in KERNELS.items():
        kernel = make()
        for weight in kernel.parameters():
            torch.nn.init.normal_(weight, std=0.5)  # Some start at zero.
        changes = (
            (torch.cat([other[:1], x[1:]]), trees[0]),
            (torch.cat([x[:3], other[3:]]), trees[0]),
        )
        first = kernel(x, trees[0], batch)[0]
        found[name] = [
            not torch.equal(kernel(*inputs, batch)[0], first)
            for inputs in (*changes, (x, trees[1]))
        ]
    assert found == {  # The first token's own x, the last token's, and the last token's head.
        "position": [False, False, False],
        "content": [True, False, False],
        "structure": [True, True, True],
        "sequence": [True, True, True],
    }


def test_a_place_beyond_those_of_training_acts_as_the_nearest_of_them():
    kernel = nn.StructureKernel(3, 4)
    seen = _thermometer_code(torch.tensor([[-2, -2, 1], [0, 0, 0], [1, 3, 2]])).float()
    kernel.place(seen).sub(1).square().sum().backward()
    torch.optim.SGD(kernel.place.parameters(), 0.1).step()
    beyond = _thermometer_code(torch.tensor([[-4, -9, 1], [2, 5, 30]])).float()
    assert kernel.place(seen)[0].ne(kernel.place(seen)[2]).all()
    torch.testing.assert_close(kernel.place(beyond), kernel.place(seen)[[0, 2]])


def test_steps_distances_and_depths_by_hand():
    tree = from_heads([3, 2, 3, -1, 3, 6, 3], "abcdefg")
    places = _tree_places(tree.edge_index, Schedule(tree.edge_index, 7))
    assert places.t().tolist() == [
        [-2, -1, -1, 0, 1, -1, 2],
        [-3, -1, -1, 0, 1, -1, 3],
        [1, 2, 1, 0, 1, 2, 1],
    ]


def test_the_control_has_the_parameters_of_the_structural_kernel():
    control, kernel = KERNELS["sequence"](), KERNELS["structure"]()
    control.load_state_dict(kernel.state_dict())
    tree, x = from_heads([1, -1, 1], "abc"), torch.randn(3, 3)
    inputs = x, tree.edge_index, torch.zeros(3, dtype=torch.long)
    assert not torch.allclose(control(*inputs), kernel(*inputs))


def test_composition_follows_its_equation():
    layer, heap = nn.HeapCompose(4), nn.Heap(torch.randn(2, 15, 4))

    def recurse(slot):
        if slot >= 7:
            return heap.read(slot)
        left, right = recurse(2 * slot + 1), recurse(2 * slot + 2)
        return normalize(heap.read(slot) + left @ layer.L.t() + right @ layer.R.t())

    assert_close(heap.summarize(layer).vectors, torch.stack(list(map(recurse, range(15))), dim=1))
    assert heap.summarize(nn.NaryTreeLSTM(4, 6)).vectors.shape == (2, 15, 6)


def test_the_readout_is_an_aggregation(device):
    readout, x = nn.HeapReadout(-1, 4, depth=8).to(device), torch.randn(5, 3, device=device)
    index, order = torch.tensor([0, 0, 2, 2, 2], device=device), torch.randperm(5)
    out = readout(x, index)
    assert_close(readout(x[order], index[order]), out)
    assert_close(readout(x, ptr=index.new_tensor([0, 2, 2, 5])), out)
    assert_close(out.norm(dim=1).cpu(), torch.tensor([1.0, 0, 1]))
    out.sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in readout.parameters())


def test_a_gnn_with_the_readout_can_be_explained():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.readout = GCNConv(3, 4), nn.HeapReadout(4, 2)

        def forward(self, x, edge_index):
            return self.readout(self.conv(x, edge_index))

    config = {"mode": "regression", "task_level": "graph"}
    explain = Explainer(Model(), GNNExplainer(epochs=2), "model", config, edge_mask_type="object")
    edge_index = from_heads([1, -1, 1], "abc").edge_index
    assert explain(torch.randn(3, 3), edge_index).edge_mask.shape == (2,)


@every_kernel
def test_reset_draws_every_weight_anew(kernel):
    layer = build(kernel)
    for weight in layer.parameters():
        weight.data.fill_(7)
    layer.reset_parameters()
    assert not any((weight == 7).any() for weight in layer.parameters())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.TreeHeap(3, depth=17), "from 0 to 16"),
        (lambda x: nn.TreeHeap(3, depth=0, discard=False), "With discard=False"),
        (lambda x: nn.TreeHeap(2)(x), r"shape \[num_nodes, 2\]"),
        (lambda x: build()(x, batch=torch.tensor([0])), r"batch needs shape \[3\]"),
        (lambda x: build("structure")(x), "pass edge_index"),
        (lambda x: build("structure")(x, torch.tensor([[0, 0], [1, 2]])), "several heads"),
        (lambda x: build()(x).log_prob(torch.tensor([0, 1, 2])), r"\[1, 3\]"),
        (lambda x: build()(x).log_prob(torch.tensor([[0, 1, 3]])), "from 0 to 2"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.randn(3, 3).double())
