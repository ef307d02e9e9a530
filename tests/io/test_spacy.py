import pytest
import spacy
from spacy.tokens import Doc
from torch import ones
from torch_geometric.loader import DataLoader

import gtree
from gtree.graph import validate
from gtree.io.text.spacy import check_text
from gtree.nn import root_pool
from gtree.support.limits import MAX_PUNCTUATION, MAX_TEXT_CHARACTERS
from tests.graphs import assert_same_graph


def parsed(words, heads):
    deps = [f"d{i}" for i in range(len(words))]
    return Doc(spacy.blank("en").vocab, words=words, heads=heads, deps=deps)


def test_a_text_becomes_its_dependency_tree(nlp):
    (data,) = gtree.from_text(["The dog barked."])
    validate(data)
    assert data.words == ["The", "dog", "barked", "."]
    assert data.tags == ["DET", "NOUN", "VERB", "PUNCT"]
    assert data.relations == ["det", "nsubj", "ROOT", "punct"]
    assert data.edge_index.tolist() == [[0, 1, 3], [1, 2, 2]]
    assert_same_graph(data, gtree.from_spacy(nlp("The dog barked.")))


def test_two_sentences_are_a_forest_with_one_row(nlp):
    (data,) = gtree.from_text("It rained. We left.", nlp)
    assert (data.num_nodes, int(data.root_mask.sum())) == (6, 2)
    assert root_pool(ones(6, 4), data.edge_index).shape == (1, 4)


@pytest.mark.parametrize("words", [["I", "can't", "pay"], ["It", "rained", ".", "We", "left", "."]])
def test_split_words_stay_as_they_are_in_one_tree(nlp, words):
    (data,) = gtree.from_text([words])
    assert data.words == words
    assert data.root_mask.sum() == 1


def test_blank_texts_keep_their_place_in_a_batch(nlp):
    graphs = gtree.from_text(text for text in ["Go", " ", "", "Go\n\n  home"])
    assert [data.words for data in graphs] == [["Go"], [], [], ["Go", "home"]]
    batch = next(iter(DataLoader(graphs, batch_size=4)))
    rows = root_pool(ones(3, 1), batch.edge_index, batch.batch, batch.num_graphs)
    assert rows.flatten().tolist() == [1, 0, 0, 1]


def test_the_children_of_white_space_move_up():
    data = gtree.from_spacy(parsed(["a", " ", "b", "c"], [1, 3, 1, 3]))
    assert data.words == ["a", "b", "c"]
    assert data.relations == ["d0", "d2", "ROOT"]
    assert data.edge_index.tolist() == [[0, 1], [2, 2]]


def test_white_space_as_root_leaves_one_tree():
    assert gtree.from_spacy(parsed(["\n", "a", "b"], [0, 0, 0])).edge_index.tolist() == [[1], [0]]


def test_a_span_whose_head_lies_outside():
    data = gtree.from_spacy(parsed(list("abcd"), [3, 2, 3, 3])[1:3])
    validate(data)
    assert data.edge_index.tolist() == [[0], [1]]


def test_a_pipeline_without_a_parser_is_named():
    with pytest.raises(ValueError, match="no parser"):
        gtree.from_spacy(spacy.blank("en")("It rained."))
    with pytest.raises(ValueError, match="no parser"):
        gtree.from_text(["It rained."], spacy.blank("en"))


def test_a_missing_pipeline_gives_the_command():
    with pytest.raises(ValueError, match="python -m spacy download xx_absent"):
        gtree.from_text(["a"], "xx_absent")


@pytest.mark.parametrize(
    "text", [None, 3.5, ["a", ""], "a" * (MAX_TEXT_CHARACTERS + 1)], ids=range(4)
)
def test_an_unusable_text_is_named_by_its_number(text):
    with pytest.raises(ValueError, match="Text 2: "):
        gtree.from_text(["fine", text])


@pytest.mark.parametrize("mark", ["!", "(", "_", "?!", "😀", "'s", "=-"])
@pytest.mark.parametrize("text", ["So {}", "{}so good"])
def test_a_long_run_of_punctuation_is_refused_before_any_pipeline_loads(mark, text):
    with pytest.raises(ValueError, match=r"Text 1: .*2,000 marks"):
        gtree.from_text(text.format(mark * (MAX_PUNCTUATION + 1)), "xx_absent")


@pytest.mark.parametrize(
    "text",
    ["!" * MAX_PUNCTUATION, "." * 9000, "-" * 9000, "! " * 9000, "好，" * 9000],
    ids=range(5),
)
def test_what_the_tokenizer_takes_quickly_is_not_refused(text):
    check_text(text)


def test_long_texts_are_parsed_a_few_at_a_time():
    blank, sizes = spacy.blank("en"), []

    class Parser:
        def __call__(self, doc):
            return parsed([doc.text], [0])

        def pipe(self, docs, batch_size):
            sizes.append(batch_size)
            return map(self, docs)

    spacy.Language.factory("size_recorder", func=lambda nlp, name: Parser())
    blank.add_pipe("size_recorder")
    for length in (100, 10_000, 100_000):
        assert len(gtree.from_text(["a" * length] * 8, blank)) == 8
    assert sizes == [256, 4, 1]
