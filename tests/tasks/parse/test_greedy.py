import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.tasks.parse import bracket_scores
from gtree.tasks.parse.oracle import replay

SMALL = {"bilstm": 16, "bilstm_layers": 1, "hidden": 24, "word_size": 16, "optimizer": "adam"}
SMALL |= {"lr": 0.01, "batch_size": 5, "average": 0.0, "dropout": 0.0, "word_dropout": 0.0}


def random_merges(size, draw):
    cuts, merges = list(range(size + 1)), []
    while len(cuts) > 2:
        place = draw(st.integers(1, len(cuts) - 2))
        merges.append((cuts[place - 1], cuts[place + 1]))
        del cuts[place]
    return merges


@given(st.integers(2, 8), st.data())
def test_a_merge_is_good_exactly_if_it_loses_no_gold_phrase_within_reach(size, choice):
    gold = {span for span in random_merges(size, choice.draw) if choice.draw(st.booleans())}
    merged = random_merges(size, choice.draw)
    nodes, offered, made = replay(size, merged, gold)
    assert [nodes[node][2:] for node in made] == merged
    for step, node, is_good in offered:
        cuts = {c for c in range(size + 1) if not any(a < c < b for a, b in merged[:step])}
        reachable = {span for span in gold - set(merged[:step]) if cuts.issuperset(span)}
        assert is_good == all(nodes[nodes[node][0]][3] not in span for span in reachable)
    assert {step for step, _, is_good in offered if is_good} == set(range(size - 1))


@pytest.fixture(scope="module", params=["greedy", "parse"])
def folder(request, samples, tmp_path_factory):
    file, out = samples / "treebank.ptb", tmp_path_factory.mktemp("parser") / "model"
    gtree.train(
        request.param,
        file,
        dev=file,
        out=out,
        epochs=30 if request.param == "greedy" else 10,
        **SMALL,
    )
    return out


def test_with_context_it_learns_labelled_trees_and_scores_what_it_returns(folder, samples):
    parser, gold = gtree.load(folder), list(gtree.read_brackets(samples / "treebank.ptb"))
    score = bracket_scores(gold, parser.parse(gold))["f1"]
    assert score == pytest.approx(parser.evaluate(gold)["f1"])
    assert score > 0.9


def test_a_sentences_tree_does_not_depend_on_its_batch(folder):
    parser = gtree.load(folder)
    sentences = [["We", "saw", "the", "old", "cat", "."], ["Rain"], ["a"] * 201, ["It", "rained"]]
    together = parser.predict(sentences)
    assert [own["tree"] for own in together] == [parser.predict([s])[0]["tree"] for s in sentences]
    assert together[2]["fallback"]


def test_its_folder_gives_phrase_trees_to_a_model_of_raw_text(folder, nlp, samples, tmp_path):
    file = samples / "reviews.csv"
    model = gtree.train("classify", file, pipeline=folder, epochs=1, hidden=8, out=tmp_path / "m")
    assert model.encoder.config.layer == "n-ary"
    (tree,) = gtree.load(tmp_path / "m").parse(["The dog chased a red ball."])
    assert "NP" in tree.tags
