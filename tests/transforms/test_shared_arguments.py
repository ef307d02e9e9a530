import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.datasets import UD
from gtree.graph import from_heads, to_arcs, validate
from gtree.transforms import AddSharedArguments
from tests.graphs import sentences


def added(data):
    arcs = to_arcs(AddSharedArguments()(data))
    assert arcs[: data.num_edges] == to_arcs(data)
    return {(data.words[a], data.words[b], relation) for a, b, relation in arcs[data.num_edges :]}


@pytest.mark.parametrize(
    ("text", "arcs"),
    [
        ("She sang and danced.", {("She", "danced", "nsubj")}),
        ("She sang and he danced.", set()),
        ("We asked him to leave.", {("him", "leave", "nsubj")}),
        ("He sat down and tried to sleep.", {("He", "tried", "nsubj"), ("He", "sleep", "nsubj")}),
        ("He ran and was caught.", {("He", "caught", "nsubjpass")}),
        ("The man was arrested and sued the city.", {("man", "sued", "nsubj")}),
        ("The man was arrested and charged with theft.", {("man", "charged", "nsubjpass")}),
        ("The man was arrested and given a warning.", {("man", "given", "nsubjpass")}),
        ("The man was shot and died.", {("man", "died", "nsubj")}),
        ("He promised her to leave.", {("He", "leave", "nsubj")}),
        ("She is able to swim.", {("She", "swim", "nsubj")}),
        ("She bought apples and pears.", set()),
        ("She read the letter and smiled.", {("She", "smiled", "nsubj")}),
        ("", set()),
    ],
)
def test_spacys_parses(nlp, text, arcs):
    assert added(gtree.from_text(text)[0]) == arcs


def test_an_object_after_both_verbs_is_shared():
    words, tags = ["wash", "and", "dry", "it"], ["VERB", "CCONJ", "VERB", "PRON"]
    data = from_heads([-1, 2, 0, 0], words, tags, ["root", "cc", "conj", "obj"])
    assert added(data) == {("it", "dry", "obj")}


@given(sentences(), st.lists(st.sampled_from(["nsubj", "obj", "conj", "xcomp"]), min_size=10))
def test_no_labelling_makes_a_cycle(data, relations):
    data.tags, data.relations = ["VERB"] * data.num_nodes, relations[: data.num_nodes]
    validate(AddSharedArguments()(data))


@pytest.mark.filterwarnings("ignore:.*enhanced arcs")
def test_the_added_arcs_agree_with_the_enhanced_dependencies_of_ewt(real_data):
    found = []
    for tree, gold in zip(UD("dev"), UD("dev", enhanced=True), strict=True):
        right = gold.edge_index.t().tolist()
        new = AddSharedArguments()(tree).edge_index[:, tree.num_edges :].t().tolist()
        found += [arc in right for arc in new]
    assert len(found) > 300
    assert sum(found) / len(found) > 0.95
