import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gtree.nn import AttentionReadout, MLPReadout, PrediNet, RelationNetwork
from gtree.nn.relational import relation_network


def literal_predinet(layer, nodes):
    """One graph, head by head, with no rearranging."""
    w_k, w_s = layer.key.weight.T, layer.relate.weight.T
    w_q = layer.query.weight.view(layer.heads, 2, layer.key_size, -1)
    whole = nodes.mean(0) if layer.num_nodes is None else nodes.flatten()
    parts = []
    for h in range(layer.heads):
        e1, e2 = (torch.softmax(whole @ w.T @ (nodes @ w_k).T, 0) @ nodes for w in w_q[h])
        parts += [e1 @ w_s - e2 @ w_s, e1[-2:], e2[-2:]]
    return torch.cat(parts)


def literal_pairs(layer, nodes):
    pairs = [torch.cat([a, b]) for a in nodes for b in nodes]
    states = torch.stack([layer.second(layer.first(pair).relu()).relu() for pair in pairs])
    return states.mean(0) if layer.reduce == "mean" else states.sum(0)


def literal_attention(layer, nodes):
    weights = (part.weight.chunk(layer.heads) for part in (layer.query, layer.key, layer.value))
    return torch.cat(
        [
            w[0] @ torch.softmax((nodes @ q.T) @ (nodes @ k.T).T, 1) @ (nodes @ v.T)
            for q, k, v, w in zip(*weights, layer.places, strict=True)
        ]
    )


def literal_mlp(layer, nodes):
    first, second = layer.layers
    return second(first(nodes.flatten()).relu()).relu()


SMALL = {"heads": 3, "relations": 2, "key_size": 4}
ANY_SIZE = {
    "predinet": (lambda: PrediNet(5, **SMALL), literal_predinet),
    "pairs": (lambda: RelationNetwork(5, 6, hidden=7), literal_pairs),
    "pairs, summed": (lambda: RelationNetwork(5, 6, hidden=7, reduce="sum"), literal_pairs),
}
GRIDS = ANY_SIZE | {
    "flat predinet": (lambda: PrediNet(5, num_nodes=4, **SMALL), literal_predinet),
    "attention": (lambda: AttentionReadout(5, num_nodes=4, heads=3), literal_attention),
    "mlp": (lambda: MLPReadout(5, 6, num_nodes=4, hidden=[7]), literal_mlp),
}


def assert_literal(case, batch, size, device="cpu"):
    build, literal = case
    torch.manual_seed(0)
    layer, batch = build().double().to(device), batch.to(device)
    nodes = torch.randn(len(batch), 7, dtype=torch.float64, device=device, requires_grad=True)
    found = layer(nodes[:, :5], nodes[:, 5:], batch, size)
    graphs, nothing = (nodes[batch == i] for i in range(size)), found.new_zeros(layer.out_channels)
    expected = torch.stack([literal(layer, own) if len(own) else nothing for own in graphs])
    torch.testing.assert_close(found, expected)
    upstream, inputs = torch.randn_like(found), [nodes, *layer.parameters()]
    if len(batch):
        grads = (torch.autograd.grad(out, inputs, upstream) for out in (found, expected))
        torch.testing.assert_close(*grads)


@pytest.mark.parametrize("case", GRIDS.values(), ids=GRIDS)
def test_on_grids_outputs_and_gradients_are_those_of_the_equations(case, device):
    assert_literal(case, torch.arange(3).repeat_interleave(4), 3, device)


@pytest.mark.parametrize("case", ANY_SIZE.values(), ids=ANY_SIZE)
@given(batch=st.lists(st.integers(0, 3), max_size=9))
def test_graphs_of_any_size_and_order_are_read_apart(case, batch):
    assert_literal(case, torch.tensor(batch, dtype=torch.long), 4)


@pytest.mark.parametrize("kept", [0, 10**6])
@pytest.mark.parametrize("sizes", [[3, 3, 3], [1, 6, 0, 2, 2]])
def test_pairs_may_be_taken_in_parts_and_computed_again(monkeypatch, kept, sizes):
    monkeypatch.setattr(relation_network, "_CPU_PART", 70)
    monkeypatch.setattr(relation_network, "_KEPT", kept)
    assert_literal(ANY_SIZE["pairs"], torch.repeat_interleave(torch.tensor(sizes)), len(sizes))


def test_the_papers_sizes():
    layer = PrediNet(32, num_nodes=25)
    assert sum(weight.numel() for weight in layer.parameters()) == 871_488
    assert layer(torch.randn(25, 32), torch.rand(25, 2)).shape == (1, 640)


def test_a_case_worked_out_on_paper():
    layer = PrediNet(1, heads=1, relations=1, key_size=1, coordinates=1)
    weights = {"key": [[1.0, 0]], "query": [[50.0, 0], [-50, 0]], "relate": [[2.0, 0]]}
    layer.load_state_dict({f"{name}.weight": torch.tensor(w) for name, w in weights.items()})
    x, pos = torch.tensor([[1.0], [5], [3]]), torch.tensor([[0.1], [0.2], [0.3]])
    assert layer(x, pos)[0].tolist() == pytest.approx([2 * (5 - 1), 0.2, 0.1])
    assert layer.propositions(x, pos).masks[:, 0].T.round().tolist() == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("case", GRIDS.values(), ids=GRIDS)
def test_autocast_and_an_empty_batch(case):
    layer, x, pos = case[0](), torch.randn(4, 5), torch.rand(4, 2)
    with torch.autocast("cpu"):
        rough = layer(x, pos)
    torch.testing.assert_close(rough.float(), layer(x, pos), atol=0.2, rtol=0.05)
    assert layer(x[:0], pos[:0], torch.zeros(0, dtype=torch.long)).shape == (0, layer.out_channels)


def test_mistakes_are_named():
    x, pos, grid = torch.randn(4, 5), torch.rand(4, 2), PrediNet(5, num_nodes=2)
    with pytest.raises(ValueError, match=r"pos as \[4, 2\], got \[4\]"):
        grid(x, torch.zeros(4, dtype=torch.long))
    with pytest.raises(ValueError, match="exactly 2 nodes"):
        grid(x, pos, torch.tensor([0, 0, 0, 1]))
    with pytest.raises(ValueError, match=r"x as \[N, 5\]"):
        grid(pos, pos)
    with pytest.raises(ValueError, match="100,000,000 pairs"):
        RelationNetwork(1, coordinates=0)(torch.zeros(10_001, 1))


@pytest.mark.parametrize("nodes", [300, 400], ids=["as a grid", "by rows"])
def test_a_sum_over_many_pairs_fits_under_autocast(nodes):
    layer, x = RelationNetwork(4, 8, hidden=8, coordinates=0), 100 * torch.rand(nodes, 4)
    with torch.autocast("cpu", torch.float16):
        found = layer(x)
    assert (layer(x) * nodes**2).max() > torch.finfo(torch.float16).max
    torch.testing.assert_close(found.float(), layer(x), rtol=0.01, atol=0.01)
