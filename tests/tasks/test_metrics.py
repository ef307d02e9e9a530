import pytest
import torch

from gtree.tasks.metrics import precision_recall_f1

CASES = {(2, 4, 8): [0.25, 0.5, 1 / 3], (0, 0, 0): [1] * 3, (0, 3, 0): [0] * 3, (0, 0, 3): [0] * 3}


def test_numbers_and_tensors_get_the_same_scores_even_where_a_side_is_empty():
    together = precision_recall_f1(*torch.tensor(list(CASES), dtype=torch.double).T)
    for row, (counts, expected) in enumerate(CASES.items()):
        assert list(precision_recall_f1(*counts).values()) == pytest.approx(expected)
        assert [float(scores[row]) for scores in together.values()] == pytest.approx(expected)
