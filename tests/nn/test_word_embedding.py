import pytest
import torch

from gtree.graph import make_graph
from gtree.io.text.vectors import WordVectors
from gtree.nn import WordEmbedding
from gtree.transforms import Vocabulary
from tests.work import waits

VECTORS = WordVectors(["good", "fine"], torch.tensor([[1.0, 2.0], [3.0, 4.0]]))


def embed(words, embedding):
    return embedding(embedding.encode(make_graph([], words)).word_id)


def test_a_word_unseen_in_training_gets_its_pretrained_vector():
    embedding = WordEmbedding(Vocabulary(["good"]), vectors=VECTORS)
    x = embed(["good", "fine", "FINE", "zzz", ""], embedding)
    assert x.tolist() == [[1, 2], [3, 4], [3, 4], [0, 0], [0, 0]]


def test_tuning_moves_only_the_training_words():
    embedding = WordEmbedding(Vocabulary(["good"]), vectors=VECTORS)
    embed(["good", "fine", ""], embedding).sum().backward()
    torch.optim.SGD(embedding.parameters(), 1).step()
    assert embed(["good", "fine", ""], embedding).tolist() == [[0, 1], [3, 4], [0, 0]]
    assert VECTORS.table.tolist() == [[1, 2], [3, 4]]


def test_frozen_vectors_take_no_gradient():
    embedding = WordEmbedding(Vocabulary(["good"]), vectors=VECTORS, freeze=True)
    assert not embed(["good"], embedding).requires_grad


@pytest.mark.parametrize("vectors", [None, VECTORS])
def test_the_path_for_a_gpu_never_waits_and_gives_the_same(vectors, monkeypatch):
    embedding = WordEmbedding(Vocabulary(["good", "bad"]), 2, vectors=vectors, sparse=True)
    words, upstream, found = ["good", "", "fine", "zzz", "good", ""], torch.randn(6, 2), []
    word_id = embedding.encode(make_graph([], words)).word_id

    def step():
        x = embedding(word_id)
        found.append((x, *torch.autograd.grad(x, embedding.weight, upstream)))

    assert waits(step).total() > 0
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert waits(step).total() == 0
    (x, grad), (gpu_x, gpu_grad) = found
    assert gpu_grad.is_sparse
    assert torch.equal(gpu_x, x)
    assert torch.equal(gpu_grad.to_dense(), grad.to_dense())
