"""Graphs to test on."""

import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

from gtree.graph import from_heads


def bare(edges, size):
    """A graph from (child, parent, rank) triples, with no check."""
    table = torch.tensor(edges, dtype=torch.long).view(-1, 3).t()
    return Data(edge_index=table[:2].contiguous(), edge_rank=table[2].clone(), num_nodes=size)


def chain(size):
    return bare([(node, node + 1, 0) for node in range(size - 1)], size)


def star(children):
    return bare([(node, children, node) for node in range(children)], children + 1)


def full_binary(height):
    size = 2 ** (height + 1) - 1
    return bare([(node, (node - 1) // 2, (node - 1) % 2) for node in range(1, size)], size)


@st.composite
def dags(draw, arity=4, shared=True, max_nodes=12):
    """Forests, or DAGs if ``shared``: in any numbering and edge order, with gaps in the ranks."""
    size = draw(st.integers(1, max_nodes))
    name = draw(st.permutations(range(size)))
    edges, free = [], []
    for node in range(size):
        for rank in range(arity):
            if free and draw(st.booleans()):
                child = draw(st.sampled_from(free))
                edges.append((name[child], name[node], rank))
                if not shared:
                    free.remove(child)
        free.append(node)
    return bare(draw(st.permutations(edges)), size)


def forests_and_dags(arity=4):
    return dags(arity, shared=False) | dags(arity)


@st.composite
def sentences(draw, max_words=10):
    """Dependency forests, projective or not."""
    size = draw(st.integers(1, max_words))
    order = draw(st.permutations(range(size)))
    heads = [-1] * size
    for place, node in enumerate(order):
        heads[node] = draw(st.sampled_from([*order[:place], -1]))
    return from_heads(heads, *([f"{kind}{i}" for i in range(size)] for kind in "wtr"))


def edge_set(data):
    return sorted(zip(*data.edge_index.tolist(), data.edge_rank.tolist(), strict=True))


def assert_same_graph(left, right):
    assert left.num_nodes == right.num_nodes
    assert edge_set(left) == edge_set(right)
    for key in ("words", "tags", "relations"):
        assert left[key] == right[key]
    assert torch.equal(left.root_mask, right.root_mask)


def assert_identical(found, expected):
    """Graph by graph: the same attributes, of the same types and values."""
    for ours, theirs in zip(found, expected, strict=True):
        assert set(ours.keys()) == set(theirs.keys())
        for key, value in theirs.items():
            if isinstance(value, torch.Tensor):
                torch.testing.assert_close(ours[key], value, rtol=0, atol=0)
            else:
                assert (type(ours[key]), ours[key]) == (type(value), value)
