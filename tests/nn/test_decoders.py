from functools import partial
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from gtree import nn
from gtree.nn.decoders.stack import empty_stack, push

BINARY, MIXED = [2, 0, 2], [1, 0, 3]
DECODERS = {
    "tree": (nn.TreeDecoder, MIXED),
    "compose": (partial(nn.TreeDecoder, compose=True), MIXED),
    "compose-binary": (partial(nn.TreeDecoder, compose=True), BINARY),
    "no-parent": (partial(nn.TreeDecoder, parent=False), BINARY),
    "no-sibling": (partial(nn.TreeDecoder, sibling=False), BINARY),
    "sequence": (nn.SequenceDecoder, BINARY),
    "stack": (nn.StackMachine, BINARY),
}


@pytest.fixture(params=DECODERS)
def decoder(request, device):
    kind, arities = DECODERS[request.param]
    return kind(8, arities).to(device)


@pytest.fixture
def context(device):
    mask = torch.arange(4) < torch.tensor([[4], [1], [3]])
    allowed = torch.tensor([[1, 1, 1, 1, 0], [1, 0, 0, 1, 1], [0, 1, 0, 0, 0]]).bool()
    parts = torch.randn(3, 4, 8), mask, torch.randn(3, 8), torch.randn(3, 2, 8), allowed
    return nn.Context._make(part.to(device) for part in parts)


def rows(context, index):
    return nn.Context._make(part[index] for part in context)


def padded(trees, device):
    return pad_sequence(list(map(torch.tensor, trees)), True, -1).to(device)


def is_tree(symbols, arities):
    wanted = [1 + sum(arities[s] - 1 for s in symbols[: i + 1]) for i in range(len(symbols))]
    return wanted[-1] == 0 and all(wanted[:-1])


def test_an_exhaustive_search_gives_every_tree_with_its_training_loss(decoder, context, device):
    arities = [*decoder.arities, 0, 0]
    for i, found in enumerate(decoder.search(context, beam=150, max_size=5)):
        usable = context.allowed[i].nonzero().flatten().tolist()
        every = [s for n in range(1, 6) for s in product(usable, repeat=n) if is_tree(s, arities)]
        assert sorted(tuple(tree.symbols) for tree in found) == sorted(every)
        targets = padded([tree.symbols for tree in found], device)
        losses = decoder.loss(rows(context, [i] * len(found)), targets).tolist()
        assert losses == pytest.approx([-tree.log_prob for tree in found], abs=1e-4)
        assert [t.log_prob for t in found] == sorted((t.log_prob for t in found), reverse=True)


@pytest.mark.parametrize("scale", [1, 100, torch.nan])
def test_any_weights_give_whole_trees_and_batching_changes_nothing(decoder, context, scale):
    for weight in decoder.parameters():
        weight.data *= scale
    for beam in (1, 3):
        for i, found in enumerate(decoder.search(context, beam, max_size=9)):
            assert 1 <= len(found) <= beam
            for symbols, _ in found:
                assert is_tree(symbols, [*decoder.arities, 0, 0])
                assert len(symbols) <= 9
                assert context.allowed[i, symbols].all()
            if scale == 1:
                (alone,) = decoder.search(rows(context, [i]), beam, max_size=9)
                assert [tree.symbols for tree in alone] == [tree.symbols for tree in found]


def test_it_learns_its_targets(decoder, context, device):
    trees = (
        [[2, 0, 1, 3, 1], [0, 4], [1]]
        if decoder.arities == MIXED
        else [[0, 2, 1, 3, 1], [0, 4, 3], [1]]
    )
    optimizer = torch.optim.Adam(decoder.parameters(), 0.05)
    for _ in range(30):
        optimizer.zero_grad()
        decoder.loss(context, padded(trees, device)).sum().backward()
        optimizer.step()
    assert [found[0].symbols for found in decoder.search(context)] == trees


def test_symbols_that_are_alike_share_their_probability(decoder, context, device):
    one, alike = rows(context, [1, 1]), torch.tensor([[0, 1, 2, 3, 3]] * 2, device=device)
    targets = padded([[3], [4]], device)
    apart, together = decoder.loss(one, targets), decoder.loss(one, targets, alike)
    assert (together < apart).all()
    if not isinstance(decoder, nn.StackMachine):  # Its "stop" depends on what was pushed.
        torch.testing.assert_close(together, -(-apart).logsumexp(0).expand(2))


@given(st.recursive(st.just([]), lambda t: st.lists(t, min_size=1, max_size=3), max_leaves=12))
def test_the_stack_finds_each_parent_and_left_sibling(tree):
    expected = []

    def walk(node, parent, sibling):
        own, before = len(expected), -1
        expected.append((len(node), parent, sibling))
        for child in node:
            before = walk(child, own, before)
        return own

    walk(tree, -1, -1)
    stack = empty_stack(1, len(expected), "cpu")
    for step, (arity, *links) in enumerate(expected):
        assert [stack["parent"][0, step], stack["sibling"][0, step]] == links
        assert stack["open"] > 0
        push(stack, step, torch.tensor([arity]))
    assert stack["open"] == 0


def test_bad_arguments_are_refused(decoder, context, device):
    for trees in ([[0], [3], [1]], [[1, 1], [3], [1]]):
        with pytest.raises(ValueError, match="one whole tree"):
            decoder.loss(context, padded(trees, device))
    with pytest.raises(ValueError, match="a leaf in each row"):
        decoder.search(context._replace(allowed=context.allowed & False))
    with pytest.raises(ValueError, match="0 or 2 children"):
        nn.StackMachine(8, MIXED)
