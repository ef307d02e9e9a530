"""The laws of a heap's operations."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import one_hot
from torch.testing import assert_close

from gtree.nn import Heap
from gtree.nn.heap import count_slots, path_of, route, slot_of

B, D = 3, 2


@st.composite
def heaps(draw, least=0):
    """Three heaps over five tokens. The second has none."""
    torch.manual_seed(draw(st.integers(0, 1000)))
    slots = count_slots(draw(st.integers(least, 4)))
    vectors, filled, tokens = torch.randn(B, slots, D), torch.rand(B, slots), torch.rand(5, slots)
    return Heap(vectors.double(), filled.double(), tokens.double(), torch.tensor([2, 0, 0, 2, 2]))


def some_slots(heap):
    return torch.randint(heap.num_slots, (B,))


def parts(heap):
    return heap.vectors, heap.filled, heap.tokens


def numbered(depth):
    return Heap(torch.arange(count_slots(depth)).float().view(1, -1, 1))


def numbers(heap):
    return heap.vectors.flatten().int().tolist()


def test_on_paper():
    heap = numbered(2)
    assert [slot_of(path) for path in ("", "L", "R", "LL", "rl", "RRR")] == [0, 1, 2, 3, 5, 14]
    assert heap.read("RL").item() == 5
    assert numbers(heap.subheap("R")) == [2, 5, 6]
    assert numbers(heap.subheap(1, depth=2)) == [1, 3, 4, 0, 0, 0, 0]
    assert heap.subheap(1, depth=2).filled.tolist() == [[1, 1, 1, 0, 0, 0, 0]]
    assert numbers(heap.mirror()) == [0, 2, 1, 6, 5, 4, 3]
    assert numbers(heap.write("LR", torch.tensor([[9.0]]))) == [0, 1, 2, 3, 9, 5, 6]
    lopsided = Heap.compose(torch.tensor([[7.0]]), torch.tensor([[8.0]]), heap.subheap(2))
    assert numbers(lopsided) == [7, 8, 2, 0, 0, 5, 6]
    assert lopsided.filled.tolist() == [[1, 1, 1, 0, 0, 1, 1]]


@given(st.integers(0, 10**6))
def test_paths_and_slots_are_inverses(slot):
    assert slot_of(path_of(slot)) == slot
    assert [slot_of(path_of(slot) + step) for step in "LR"] == [2 * slot + 1, 2 * slot + 2]


@given(heaps())
def test_one_hot_soft_operations_equal_the_hard_ones(heap):
    slots, x = some_slots(heap), torch.randn(B, D).double()
    soft = one_hot(slots, heap.num_slots).double()
    assert_close(heap.read(soft), heap.vectors[range(B), slots])
    assert_close(parts(heap.subheap(soft)), parts(heap.subheap(slots)))
    assert_close(parts(heap.write(soft, x)), parts(heap.write(slots, x)))


@given(heaps())
def test_a_soft_operation_is_the_weighted_sum_of_the_hard_ones(heap):
    weights, x = torch.randn(B, heap.num_slots).double().softmax(1), torch.randn(B, D).double()
    for apply in (lambda at: heap.subheap(at, 2), lambda at: heap.write(at, x)):
        hard = [apply(slot) for slot in range(heap.num_slots)]
        vectors = sum(w.view(B, 1, 1) * h.vectors for w, h in zip(weights.t(), hard, strict=True))
        tokens = sum(w[heap.batch, None] * h.tokens for w, h in zip(weights.t(), hard, strict=True))
        assert_close((apply(weights).vectors, apply(weights).tokens), (vectors, tokens))


@given(heaps(), st.text("LR", max_size=4), st.text("LR", max_size=4))
def test_paths_join_and_mirror(heap, first, second):
    first = first[: heap.depth]
    second = second[: heap.depth - len(first)]
    assert_close(parts(heap.subheap(first).subheap(second)), parts(heap.subheap(first + second)))
    swapped = first.translate(str.maketrans("LR", "RL"))
    assert_close(parts(heap.mirror().subheap(first)), parts(heap.subheap(swapped).mirror()))
    assert_close(parts(heap.mirror().mirror()), parts(heap))
    turns = torch.tensor([[step == "R" for step in first]] * B, dtype=torch.float64)
    assert_close(heap.read(route(turns, heap.depth)), heap.read(first))


@given(heaps(least=1))
def test_compose_undoes_decompose(heap):
    root, left, right = heap.decompose()
    assert_close(parts(Heap.compose(root, left, right)), parts(heap))
    assert_close(parts(Heap.compose(root, right.mirror(), left.mirror())), parts(heap.mirror()))
    taller = Heap.compose(torch.ones(B, D).double(), heap, heap.mirror())
    assert_close(parts(taller.subheap("R")), parts(heap.mirror()))
    assert not taller.tokens[:, 0].any()


@given(heaps())
def test_a_write_changes_its_own_slot_only(heap):
    slots, x, before = some_slots(heap), torch.randn(B, D).double(), heap.vectors.clone()
    written, others = heap.write(slots, x), ~one_hot(slots, heap.num_slots).bool()
    assert_close(written.read(slots), x)
    assert_close(written.vectors[others], before[others])
    assert_close(heap.vectors, before)
    assert (written.filled[~others] == 1).all()
    assert not written.subheap(slots, 0).tokens.any()


@given(heaps(), st.integers(0, 5))
def test_match_is_the_weighted_distance_at_each_address(heap, depth):
    size = count_slots(depth)
    query = Heap(torch.randn(B, size, D).double(), torch.rand(B, size).double())
    weight = query.filled * query.filled.new_tensor([0.7 ** len(path_of(i)) for i in range(size)])
    patches = (heap.subheap(slot, depth).vectors for slot in range(heap.num_slots))
    distances = [((patch - query.vectors).square().sum(2) * weight).sum(1) for patch in patches]
    assert_close(heap.match(query, decay=0.7), -torch.stack(distances, dim=1))


@given(heaps())
def test_a_subheap_is_found_where_it_was_taken(heap):
    heap, slots = Heap(heap.vectors), some_slots(heap)
    query = heap.subheap(slots, depth=1)
    assert torch.equal(heap.find(query), slots)
    assert_close(heap.find(query, temperature=1e-9), one_hot(slots, heap.num_slots).double())


def test_an_empty_slot_of_a_query_fits_anything():
    query = Heap(torch.tensor([[[2.0], [0], [6]]]), torch.tensor([[1.0, 0, 1]]))
    assert numbered(2).match(query)[0, 2] == 0


def test_every_operation_has_the_right_gradient(device):
    def work(vectors, logits, turns, x):
        heap = Heap(vectors).mirror().write(logits.softmax(1), x)
        root, left, right = heap.decompose()
        heap = Heap.compose(root, right, left)
        found = heap.find(heap.subheap(route(turns.sigmoid(), 2), 1), temperature=3.0)
        return heap.subheap(found).vectors, heap.read(torch.tensor([1, 6]))

    shapes = (2, 7, D), (2, 7), (2, 1), (2, D)
    inputs = [torch.randn(shape).double().to(device).requires_grad_() for shape in shapes]
    assert torch.autograd.gradcheck(work, inputs, nondet_tol=1e-12)


def test_best_by_hand():
    tokens = torch.tensor([[0.2, 0.1, 0.5], [0.7, 0.2, 0.5]])
    filled = torch.tensor([[0.0, 0, 0], [0.9, 0.3, 1]])
    heap = Heap(torch.zeros(2, 3, 1), filled, tokens, torch.tensor([1, 1]))
    assert heap.best()[0].tolist() == [[-1, -1, -1], [1, -1, 0]]
    assert_close(heap.best()[1], torch.tensor([[1, 1, 1], [0.7, 0.7, 0.5]]))
    assert heap.best(empty=False)[0].tolist() == [[-1, -1, -1], [1, 1, 0]]


def test_parts_of_different_batches_compose_without_tokens():
    one, other = (
        Heap(torch.ones(1, 1, 1), None, torch.ones(1, 1), torch.tensor([0])) for _ in "ab"
    )
    assert Heap.compose(one, one, one).best()[0].tolist() == [[0, 0, 0]]
    assert Heap.compose(one, one, other).best()[0].tolist() == [[-1, -1, -1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda heap: heap.read(7), "slots 0 to 6"),
        (lambda heap: heap.read(-1), "slots 0 to 6"),
        (lambda heap: heap.read(1.5), "slots 0 to 6"),
        (lambda heap: heap.read("LLL"), "up to 2 steps"),
        (lambda heap: heap.read("L" * 100), "up to 2 steps"),
        (lambda heap: heap.read("left"), "only the letters L and R"),
        (lambda heap: heap.read(torch.tensor([0, 1])), r"hard address needs shape \[1\]"),
        (lambda heap: heap.read(torch.ones(1, 3)), r"soft address needs shape \[1, 7\]"),
        (lambda heap: heap.write(0, torch.ones(1, 2)), r"x needs shape \[1, 1\]"),
        (lambda heap: heap.subheap(0, depth=40), "from 0 to 16"),
        (lambda heap: heap.subheap(3).decompose(), "depth 0"),
        (lambda heap: Heap.compose(heap, heap, heap), "root needs shape"),
        (lambda heap: Heap(heap.vectors[:, :4]), "1, 3, 7, 15"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(numbered(2))
