import math
from collections import defaultdict

import pytest
import torch

import gtree
from gtree.nn import LearnedTree, NaryTreeLSTM, TreeConv, TreeGRU
from gtree.nn.learned.subtrees import Subtrees
from gtree.support.limits import MAX_LEARNED_TOKENS
from tests.nn.learned.plain import joined, leaves_of, plain


class OwnCell(TreeConv):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels, arity=2)
        self.mix = torch.nn.Linear(in_channels + 2 * out_channels, out_channels)

    def update(self, inputs, x):
        return self.mix(torch.cat([x, inputs.flatten(1)], dim=1)).tanh()


CELLS = {"gated": lambda *_: None, "lstm": NaryTreeLSTM, "own": OwnCell}


def build(cell="gated", beam=3):
    layer = LearnedTree(3, 4, beam, cell=CELLS[cell](3, 4)).double()
    for weight in layer.parameters():
        torch.nn.init.uniform_(weight, -1, 1)
    return layer


def tokens(*lengths):
    x = torch.randn(sum(lengths), 3, dtype=torch.double, requires_grad=True)
    return x, torch.repeat_interleave(torch.tensor(lengths))


def with_gradients(out, x, layer):
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return out, *torch.autograd.grad(
        out, [x, *layer.parameters()], upstream, materialize_grads=True
    )


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("beam", [1, 5])
def test_it_equals_the_plain_version_under_the_same_noise(cell, training, beam):
    layer, (x, batch) = build(cell, beam).train(training), tokens(4, 1, 11, 2, 4, 3)
    results = []
    for run in (layer, lambda x, batch: plain(layer, x, batch)):
        torch.manual_seed(5)
        results.append(with_gradients(run(x, batch), x, layer))
    torch.testing.assert_close(*results)
    assert bool(results[0][-1].any()) == (beam > 1)  # The scorer's last weight.


def histories(layer, row, spans=frozenset()):
    """Yield the log probability, root and phrases of every order of merges."""
    if len(row) == 1:
        yield 0.0, row[0][0][0][0], spans
        return
    h = torch.cat([states[0] for states, _, _ in row])
    for j, log_p in enumerate(layer.score_pairs(h[:-1], h[1:]).log_softmax(0)):
        parent = joined(layer.cell, row[j][0], row[j + 1][0]), row[j][1], row[j + 1][2]
        shorter = [*row[:j], parent, *row[j + 2 :]]
        for rest, root, found in histories(layer, shorter, spans | {parent[1:]}):
            yield log_p + rest, root, found


def phrases(tree):
    ends = {node: (node, node + 1) for node, word in enumerate(tree.words) if word}
    below = defaultdict(list)
    for child, parent in tree.edge_index.T.tolist():
        below[parent].append(child)
    for parent, (left, right) in sorted(below.items()):
        assert ends[left][1] == ends[right][0]
        ends[parent] = ends[left][0], ends[right][1]
    return {ends[parent] for parent in below}


@pytest.mark.parametrize("length", [5, 6])
def test_a_wide_beam_holds_every_tree(length):
    layer, (x, _) = build(beam=math.factorial(length - 1)).eval(), tokens(length)
    (h,) = leaves_of(layer.cell, x)
    every = list(histories(layer, [((h[i : i + 1],), i, i + 1) for i in range(length)]))
    assert len({spans for _, _, spans in every}) == {5: 14, 6: 42}[length]
    mean = sum(log_p.exp() * root for log_p, root, _ in every).unsqueeze(0)
    torch.testing.assert_close(with_gradients(layer(x), x, layer), with_gradients(mean, x, layer))
    (best,) = layer.best_trees(x)
    assert phrases(best) == max(every, key=lambda history: history[0].item())[2]


def test_each_distinct_subtree_is_computed_once(monkeypatch):
    sizes, step = [], Subtrees._step
    monkeypatch.setattr(
        Subtrees, "_step", lambda s, rows: (sizes.append(len(rows)), step(s, rows))[1]
    )
    build(beam=24).eval()(tokens(5)[0])
    assert sum(sizes) // 2 == 4 * 1 + 3 * 2 + 2 * 5 + 14  # The trees over 2, 3, 4 and 5 tokens.


def test_a_graph_gets_the_same_row_alone_and_in_any_batch():
    layer, (x, batch) = build().eval(), tokens(6, 0, 9, 1)
    alone = torch.cat([*(layer(x[batch == graph]) for graph in range(4)), x.new_zeros(1, 4)])
    mixed = torch.cat([torch.arange(6, 10), torch.arange(6), torch.arange(10, 16)])
    torch.testing.assert_close(layer(x[mixed], batch[mixed], 5), alone)
    assert not alone[1].any()


def test_the_best_trees_are_ordinary_graphs():
    layer, (x, batch) = build(beam=1).eval(), tokens(2, 5)
    trees = layer.best_trees(x, batch, list("abcdefg"))
    assert [tree.words for tree in trees] == [["a", "b", ""], [*"cdefg", "", "", "", ""]]
    gtree.graph.validate(trees[1])
    padded = torch.cat([x[2:], x.new_zeros(4, 3)])
    root = layer.cell(padded, trees[1].edge_index, trees[1].edge_rank)[trees[1].root_mask]
    torch.testing.assert_close(root, layer(x, batch)[1:])


def test_nan_reaches_only_its_own_graph():
    x, batch = tokens(5, 5)
    x.data[1] = torch.nan
    assert build()(x, batch).isnan().all(1).tolist() == [True, False]


def test_refusals():
    with pytest.raises(ValueError, match="at most 5,000 tokens, got 5,001"):
        build()(torch.zeros(MAX_LEARNED_TOKENS + 1, 3))
    with pytest.raises(ValueError, match="arity of 2"):
        LearnedTree(3, 4, cell=TreeGRU(3, 4))
    with pytest.raises(ValueError, match="beam must be"):
        LearnedTree(3, 4, beam=0)
