import math

import pytest
import torch
from scipy.stats import pearsonr, spearmanr
from torch.testing import assert_close
from torch_geometric.data import Batch

import gtree
from gtree.graph import NO_LABEL, from_heads, join_pair
from gtree.tasks import Classifier, EncoderConfig, Relatedness, TreeEncoder
from gtree.transforms import Vocabulary


@pytest.fixture
def encoder():
    return TreeEncoder(
        EncoderConfig(word_size=3, hidden=4, input_dropout=0.0), Vocabulary(["a", "b", "c"])
    )


@pytest.mark.parametrize("weight", [1, 4])
def test_the_loss_counts_each_labelled_node_once_for_each_tree(encoder, write, weight):
    trees = list(gtree.read_brackets(write("trees", "(1 (0 a) (2 b)) (0 (1 a) b) (2 c)")))
    model = Classifier(encoder, **Classifier.plan_head([trees]), sentence_weight=weight)
    torch.nn.init.zeros_(model.output.weight)
    torch.nn.init.zeros_(model.output.bias)
    loss = model.loss(model(Batch.from_data_list([model.encode(tree) for tree in trees])))
    assert loss.item() == pytest.approx((3 * weight + 2 + 1) * math.log(3) / 3)


def test_accuracies_by_hand(encoder):
    labels = ["bad", "neutral", "good"]
    model = Classifier(encoder, labels=labels, sentence_labels=labels, polarity=[-1, 0, 1])
    outputs = {
        "roots": torch.tensor([[0.1, 0.6, 0.3], [0.7, 0.2, 0.1], [0.1, 0.8, 0.1]]).log(),
        "y": torch.tensor([2, 0, 1]),
        "nodes": torch.tensor([[0.8, 0.1, 0.1], [0.8, 0.1, 0.1]]).log(),
        "node_y": torch.tensor([2, NO_LABEL]),
    }
    assert model.metrics(outputs) == {
        "root_accuracy": 2 / 3,
        "macro_f1": pytest.approx((1 + 2 / 3 + 0) / 3),
        "node_accuracy": 2 / 4,
        "binary_root_accuracy": 2 / 2,
        "binary_node_accuracy": 2 / 3,
    }


def test_the_papers_target_distribution(encoder):
    p = Relatedness(encoder).target(torch.tensor([1.0, 3.6, 5.0]))
    assert_close(p, torch.tensor([[1, 0, 0, 0, 0], [0, 0, 0.4, 0.6, 0], [0, 0, 0, 0, 1]]))


def test_the_papers_relatedness_head(encoder):
    model = Relatedness(encoder)
    left, right = from_heads([1, -1], ["a", "b"]), from_heads([-1, 0, 0], ["c", "a", "a"])
    h_left, h_right = encoder(encoder.encode(left))[1], encoder(encoder.encode(right))[0]
    W1, W2 = model.compare.weight.chunk(2, dim=1)
    hidden = (
        W1 @ (h_left * h_right) + W2 @ (h_left - h_right).abs() + model.compare.bias
    ).sigmoid()
    expected = model.output(hidden).softmax(0) @ torch.arange(1.0, 6)
    scores = [answer["score"] for answer in model.predict([(left, right), (right, left)])]
    assert scores == pytest.approx([expected.item()] * 2)
    assert model.evaluate([join_pair(left, right).update({"y": 5.0})])["mse"] == pytest.approx(
        (5 - scores[0]) ** 2
    )


def test_correlations_agree_with_scipy(encoder):
    score, y = torch.rand(30).double(), torch.randint(1, 6, (30,)).double()
    metrics = Relatedness(encoder).metrics({"score": score, "y": y})
    assert metrics["pearson"] == pytest.approx(pearsonr(score, y).statistic)
    assert metrics["spearman"] == pytest.approx(spearmanr(score, y).statistic)
