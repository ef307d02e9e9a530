import numpy as np
import pytest
import spacy

import gtree


@pytest.mark.parametrize(
    "text",
    [
        "the 1 2\n. . . 3 4\n",
        "2 2\nthe 1 2 \n. . . 3 4 \n",
        "\ufeffthe\t1\t2\r\n\r\n. . .\t3e0\t4",
    ],
)
def test_glove_and_word2vec_files(write, text):
    vectors = gtree.read_vectors(write("vectors.txt", text))
    assert vectors.words == ["the", ". . ."]
    assert vectors.table.tolist() == [[1, 2], [3, 4]]


def test_the_exact_letter_case_comes_first(write):
    vectors = gtree.read_vectors(write("vectors.txt", "us 1 1\nUS 2 2\nParis 3 3\n"))
    assert [vectors.find(word) for word in ("US", "Us", "paris", "x")] == [1, 0, 2, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nb 1\n", ":2: expected a word and 2 numbers"),
        ("a 1 2\nb 1 2 3\n", ":2: expected a word and 2 numbers"),
        ("a 1 2\nb 1 nan\n", ":2: .*'nan'"),
        ("3 2\na 1 2\n", ":1: the header promises 3"),
        ("", ": holds no vectors"),
    ],
)
def test_faults_are_located(write, text, message):
    with pytest.raises(ValueError, match=f"vectors.txt{message}"):
        gtree.read_vectors(write("vectors.txt", text))


def test_the_vectors_of_a_pipeline(tmp_path):
    pipeline = spacy.blank("en")
    pipeline.to_disk(tmp_path / "without")
    pipeline.vocab.set_vector("tree", np.array([1, 2], dtype="float32"))
    pipeline.to_disk(tmp_path / "with")
    vectors = gtree.read_vectors(tmp_path / "with")
    assert vectors.table[vectors.find("Tree")].tolist() == [1, 2]
    with pytest.raises(ValueError, match="no table of word vectors"):
        gtree.read_vectors(tmp_path / "without")
