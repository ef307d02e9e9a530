import pytest
import torch

from gtree.tasks.parse.beam import beam_search, best_merges


@pytest.fixture
def merge(device):
    W, v = (torch.randn(n, dtype=torch.float64, device=device) for n in ((6, 3), (3,)))
    return lambda pairs: ((h := (pairs.flatten(1) @ W).tanh()), h @ v)


def every_tree(x, merge, bonus, start, end):
    if end == start + 1:
        return [(frozenset(), x[start], 0.0)]
    found = []
    for split in range(start + 1, end):
        for left, a, s in every_tree(x, merge, bonus, start, split):
            for right, b, t in every_tree(x, merge, bonus, split, end):
                h, own = merge(torch.stack([a, b])[None])
                total = s + t + float(own + bonus[start, end])
                found.append((left | right | {(start, end)}, h[0], total))
    return found


def spans(merges):
    return frozenset(map(tuple, merges[:, 2:].tolist()))


def test_an_exhaustive_beam_equals_enumeration(merge, device):
    leaves = [torch.randn(n, 3, dtype=torch.float64, device=device) for n in (3, 6, 1, 5, 2, 6)]
    bonus = torch.rand(6, 7, 7, dtype=torch.float64, device=device)
    found = beam_search(leaves, merge, 100, bonus)
    for x, own, (trees, scores) in zip(leaves, bonus, found, strict=True):
        expected = sorted(every_tree(x, merge, own, 0, len(x)), key=lambda tree: -tree[2])
        assert list(map(spans, trees)) == [tree[0] for tree in expected]
        assert scores.tolist() == pytest.approx([tree[2] for tree in expected])


def test_a_beam_of_one_merges_the_best_pair_each_time(merge, device):
    leaves = [torch.randn(n, 3, dtype=torch.float64, device=device) for n in (9, 4, 12)]
    for x, (trees, _) in zip(leaves, beam_search(leaves, merge, 1), strict=True):
        row, expected = [(i, i, i + 1, h) for i, h in enumerate(x)], []
        while len(row) > 1:
            vectors = torch.stack([h for *_, h in row])
            parents, scores = merge(torch.stack([vectors[:-1], vectors[1:]], 1))
            i = int(scores.argmax())
            expected.append([row[i][0], row[i + 1][0], row[i][1], row[i + 1][2]])
            row[i : i + 2] = [(len(x) + len(expected) - 1, *expected[-1][2:], parents[i])]
        assert trees.tolist() == [expected]


@pytest.mark.parametrize("sizes", [(1,), (2,), (1, 1), (4, 1, 17, 4, 2, 30, 3)])
def test_the_greedy_search_finds_the_tree_of_a_beam_of_one(merge, device, sizes):
    leaves = [torch.randn(n, 3, dtype=torch.float64, device=device) for n in sizes]
    expected = [trees[0].tolist() for trees, _ in beam_search(leaves, merge, 1)]
    assert [merges.tolist() for merges in best_merges(leaves, merge, 1)] == expected


def test_the_greedy_search_scores_two_pairs_for_each_merge(merge, device):
    pairs = []
    leaves = [torch.randn(100, 3, dtype=torch.float64, device=device)]
    best_merges(leaves, lambda given: pairs.append(len(given)) or merge(given), 1)
    assert pairs == [99] + [2] * 98


@pytest.mark.parametrize("score", [torch.nan, -torch.inf, torch.inf])
def test_the_greedy_search_gives_a_tree_whatever_the_scores(score):
    leaves = [torch.zeros(n, 3) for n in (3, 5)]
    found = best_merges(leaves, lambda pairs: (pairs[:, 0], pairs[:, 0, 0] + score), 1)
    for x, merges in zip(leaves, found, strict=True):
        assert sorted(merges[:, :2].flatten().tolist()) == list(range(2 * len(x) - 2))


def test_the_best_tree_alone_is_the_first_of_the_beam(merge, device):
    leaves = [torch.randn(n, 3, dtype=torch.float64, device=device) for n in (4, 1, 9, 4, 2)]
    bonus = torch.rand(5, 10, 10, dtype=torch.float64, device=device)
    expected = [trees[0].tolist() for trees, _ in beam_search(leaves, merge, 3, bonus)]
    assert [merges.tolist() for merges in best_merges(leaves, merge, 3, bonus)] == expected


@pytest.mark.parametrize("beam", [1, 3])
def test_the_search_for_the_best_tree_reads_nothing_back(beam):
    """A meta tensor has no values, so whatever would wait for a GPU fails on it."""
    leaves = [torch.empty(n, 3, device="meta") for n in (4, 1, 6)]
    bonus = torch.empty(3, 7, 7, device="meta") if beam > 1 else None
    found = best_merges(leaves, lambda pairs: (pairs.sum(1), pairs.sum((1, 2))), beam, bonus)
    assert [merges.shape for merges in found] == [(3, 4), (0, 4), (5, 4)]
