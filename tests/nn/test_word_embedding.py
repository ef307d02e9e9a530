import torch

from gtree.graph import make_graph
from gtree.io.vectors import WordVectors
from gtree.nn import WordEmbedding
from gtree.transforms import Vocabulary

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
