"""Every layer, on devices that are no CPU."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import SAGEConv

from gtree import Schedule, nn
from tests.graphs import full_binary
from tests.nn.cases import CELLS, every_cell, gradients, inputs

OTHERS = {
    nn.Topological: lambda: nn.Topological(SAGEConv(4, 4)),
    nn.HeapCompose: lambda: nn.HeapCompose(4),
}


def test_the_cases_cover_every_tree_layer():
    exported = (getattr(nn, name) for name in nn.__all__)
    layers = {kind for kind in exported if isinstance(kind, type) and issubclass(kind, nn.TreeConv)}
    assert layers - {case.kind for case in CELLS.values()} == {nn.TreeConv, *OTHERS}


@pytest.mark.parametrize("kind", OTHERS)
def test_the_other_layers_on_a_card(kind, card):
    data, layer, x = full_binary(2), OTHERS[kind](), torch.randn(7, 4)
    expected = layer(x, data.edge_index, data.edge_rank)
    h = layer.to(card)(x.to(card), data.edge_index.to(card), data.edge_rank.to(card))
    h.sum().backward()
    assert_close(h.cpu(), expected)


@every_cell
@pytest.mark.parametrize("backend", ["auto", "propagate"])
def test_no_value_is_read_from_the_device(case, backend):
    """Meta tensors have no values, so any read of one raises."""
    data, layer = case.tree(), case.build(backend=backend).to("meta")
    schedule = Schedule(data.edge_index, data.num_nodes, data.edge_rank)
    x = inputs(data).to("meta").requires_grad_()
    h = case.call(layer, x, data.to("meta"), schedule=schedule)
    assert torch.autograd.grad(h.sum(), x)[0].shape == x.shape


@every_cell
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_a_card_gives_what_the_cpu_gives(case, flow, card):
    data, layer, found = case.tree(), case.build(), []
    layer.flow = flow
    for device in ("cpu", card):
        x = inputs(data).to(device).requires_grad_()
        h = case.call(layer.to(device), x, data.to(device))
        found.append([t.cpu() for t in (h, *gradients([h], [x, *layer.parameters()]))])
    assert h.device == card
    assert_close(*found)


@every_cell
def test_autocast_on_a_card(case, card):
    data, layer = case.tree().to(card), case.build().to(card, torch.float32)
    x = inputs(data).to(card, torch.bfloat16)
    with torch.autocast("cuda", torch.bfloat16):
        h = case.call(layer, x, data)
    h.sum().backward()
    assert_close(h.float().cpu(), case.call(layer, x.float(), data).cpu(), atol=0.05, rtol=0.05)
