import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from gtree.graph import Schedule
from gtree.nn.bilstm import BiLSTM, chains


def sequences(sizes):
    return Batch.from_data_list([Data(x=torch.randn(n, 3, dtype=torch.double)) for n in sizes])


@pytest.mark.parametrize("sizes", [[1], [1, 1], [2, 9, 0, 1, 9, 4, 17]])
def test_torchs_lstm_gives_the_states_and_gradients_of_the_sweep(sizes):
    layer, batch = BiLSTM(3, 4).double(), sequences(sizes)
    renumbered = torch.randperm(sum(sizes))  # A chain's nodes may lie anywhere.
    edges, x = renumbered[chains(batch, "x")[0]], batch.x.requires_grad_()
    upstream, results = torch.randn(len(x), 8, dtype=torch.double), []
    for h in (layer(x, edges), layer.by_torch_lstm(x, Schedule(edges, len(x)))):
        results.append([h, *torch.autograd.grad(h, [x, *layer.parameters()], upstream)])
    assert_close(*results)


def test_another_device_runs_torchs_lstm_without_reading_anything_back(monkeypatch):
    layer, batch = BiLSTM(3, 4).double().to("meta"), sequences([3, 5]).to("meta")
    for direction in layer.directions:
        monkeypatch.setattr(direction, "forward", None)
    edges, schedule = chains(batch, "x")
    layer(batch.x, edges, schedule=schedule).sum().backward()
    assert all(weight.grad.shape == weight.shape for weight in layer.parameters())


@pytest.mark.gpu
def test_a_gpu_agrees_with_the_cpu():
    layer, batch = BiLSTM(3, 4).double(), sequences([2, 9, 1, 4])
    results = []
    for device in ("cpu", "cuda"):
        edges, schedule = chains(batch.to(device), "x")
        h = layer.to(device)(batch.x, edges, schedule=schedule)
        results.append([h, *torch.autograd.grad(h.square().sum(), list(layer.parameters()))])
    assert_close(*results, check_device=False)
