import pytest
import torch
from torch.testing import assert_close

from gtree import nn
from gtree.nn import Rounds

EDGES = torch.tensor([[0, 0, 1, 2], [1, 2, 3, 3]])


def layers():
    return nn.TreeGRU(3, 4), nn.TreeGRU(4, 5, flow="target_to_source")


def test_each_round_reads_the_one_before_through_the_same_weights():
    (up, down), x = layers(), torch.randn(4, 3)
    layer, h = Rounds(up, down, rounds=3), torch.zeros(4, 9)
    for _ in range(3):
        h_up = up(x + layer.W(h), EDGES)
        h = torch.cat([h_up, down(h_up, EDGES)], dim=1)
    found = layer(x, EDGES)
    assert_close(found, h)
    weights = list(layer.parameters())
    assert_close(*(torch.autograd.grad(out.square().sum(), weights) for out in (found, h)))
    assert_close(Rounds(up, down, rounds=1)(x, EDGES), nn.Bidirectional(up, down)(x, EDGES))


def test_no_round_is_refused():
    with pytest.raises(ValueError, match="at least 1 round"):
        Rounds(*layers(), rounds=0)
