import copy
import json
from dataclasses import replace

import pytest
import torch
from torch_geometric.data import Batch

import gtree
from gtree.graph import ordered_children, validate
from gtree.graph.spans import token_spans
from gtree.io.treebanks.brackets import to_brackets
from gtree.storage.saving import save
from gtree.tasks.base import tokens
from gtree.tasks.parse import bracket_scores
from gtree.tasks.parse.cvg import margin_loss
from gtree.tasks.parse.evalb import normal_form
from gtree.tasks.parse.plain import gold_merges
from gtree.transforms import Binarize, CollapseUnaries
from tests.work import waits

WORDS = ["We", "saw", "the", "dog", "with", "a", "hat", "."]
KINDS = {"untied": ("parse", {}), "tied": ("parse", {"tied": True}), "plain": ("bracket", {})}


@pytest.fixture(scope="module")
def treebank(samples):
    return list(gtree.read_brackets(samples / "treebank.ptb"))


@pytest.fixture(scope="module", params=KINDS)
def trained(request, treebank, device):
    task, own = KINDS[request.param]
    settings = {"epochs": 3, "hidden": 6, "progress": False, "cpu": device == "cpu"}
    return gtree.train(task, treebank, dev=treebank, **settings, **own)


@pytest.fixture
def model(trained):
    """Each test has its own, which it may move or change."""
    return copy.deepcopy(trained)


def test_k_best_trees_are_distinct_ordered_graphs_with_vectors(model):
    trees = model.k_best(WORDS, 6)
    assert len(set(map(to_brackets, trees))) == 6
    assert [tree.score for tree in trees] == sorted((tree.score for tree in trees), reverse=True)
    for tree in trees:
        validate(tree)
        assert (tokens(tree), tree.h.shape, tree.fallback) == (WORDS, (tree.num_nodes, 6), False)
    assert len(model.k_best(["It"], 5)) <= 5


def test_scores_and_vectors_follow_the_equations(model):
    model = model.cpu()
    with torch.no_grad():
        x = model.leaf(model.word_states([WORDS]))
        ((forest, scores, vectors),) = model.search([WORDS], 5)

    def walk(row):
        category, left, right, start, _ = forest.nodes[row].tolist()
        if left < 0:
            return x[start], 0.0, category
        (a, s, A), (b, t, B) = walk(left), walk(right) if right >= 0 else (torch.zeros(6), 0.0, -1)
        if model.name == "bracket" and right < 0:
            return a, s, category
        W, v = torch.cat([model.layer.W, model.layer.b[:, None]], 1), model.v
        if hasattr(model, "V") and [A, B] in (pairs := model.layer.pairs.tolist()):
            W, v = W + model.layer.D[pairs.index([A, B]) + 1], v + model.V[pairs.index([A, B]) + 1]
        h = (W @ torch.cat([a, b, torch.ones(1)])).tanh().detach()
        return h, s + t + float(v.detach() @ h), category

    for root, log_prob, score in list(zip(forest.roots, forest.log_prob, scores, strict=True))[:20]:
        h, expected, _ = walk(root)
        assert float(score) == pytest.approx(expected + log_prob, abs=1e-4)
        torch.testing.assert_close(vectors[root], h)


def test_evaluate_agrees_with_scoring_the_predictions(model, treebank):
    parses = model.parse([tokens(tree) for tree in treebank])
    expected = bracket_scores(treebank, parses, labelled=model.name == "parse")["f1"]
    assert model.evaluate(treebank)[model.selection] == pytest.approx(expected)


def test_the_loss_after_eval_is_that_of_training_without_dropout(model, treebank, device):
    batch = Batch.from_data_list(list(model.encode_examples(treebank))).to(device)
    loss = model.eval().loss(model(batch))
    with model.inference():
        torch.testing.assert_close(model.loss(model(batch)), loss)
    loss.backward()
    assert model.v.grad.any()
    off = {"dropout": 0.0, "word_dropout": 0.0, "input_dropout": 0.0}
    model.encoder.config = replace(model.encoder.config, **off)
    torch.testing.assert_close(model.train().loss(model(batch)), loss)


def test_scoring_computes_no_loss(model, treebank, monkeypatch):
    expected = model.evaluate(treebank)
    monkeypatch.setattr("gtree.tasks.parse.cvg.margin_loss", lambda *_: pytest.fail("a loss"))
    monkeypatch.setattr("gtree.tasks.parse.plain.Bracketer._loss", None)
    assert model.evaluate(treebank) == expected


def test_the_plain_parser_waits_no_more_often_for_more_sentences(treebank):
    model = gtree.train("bracket", treebank, dev=treebank, epochs=1, progress=False, cpu=True)
    encoded = list(model.encode_examples(treebank))

    def counts(copies):
        batch = Batch.from_data_list(encoded[:4] * copies)
        step = waits(lambda: model.train().loss(model(batch)).backward())
        with model.inference():
            return (
                step,
                waits(lambda: model(batch)),
                waits(lambda: model.search([WORDS] * copies, 2)),
            )

    counts(1)  # The first call traces the cell.
    assert counts(5) == counts(1)


def test_a_sentence_past_the_limit_is_flagged_and_kept(model, write):
    long, short, empty = model.predict([["dog"] * 201, WORDS, []])
    assert (long["fallback"], short["fallback"], empty["tree"]) == (True, False, None)
    assert long["tree"].startswith("(ROOT (FALLBACK (")
    assert long["tree"].count(" dog)") == 201
    gold = gtree.read_brackets(write("a.ptb", f"(S {'(NN dog) ' * 201})"))
    assert model.evaluate(gold).get("fallback", 1) == 1


def test_raw_text_gives_one_tree_that_reads_back(model, nlp, write):
    tree, blank = model.parse(["It rained. We saw f(x) :) .", " "])
    validate(tree)
    assert len(ordered_children(tree)[-1]) >= 2
    assert (len(tree.h), blank.num_nodes) == (tree.num_nodes, 0)
    (again,) = gtree.read_brackets(write("a.ptb", to_brackets(tree)))
    assert tokens(again) == tokens(tree)
    assert "rained" in gtree.draw("It rained.", model=model).text


def test_traces_are_no_words_and_a_spaced_word_stays_one(model, write):
    gold = list(gtree.read_brackets(write("a.ptb", "(S (NP (-NONE- *)) (VP (VB Go) (RB on)))")))
    assert tokens(model.parse(gold)[0]) == ["Go", "on"]
    assert " New\u00a0York)" in model.predict([["We", "like", "New York"]])[0]["tree"]


def test_the_nearest_phrase_to_one_that_occurs_is_itself(model):
    trees = model.parse([WORDS, ["the", "old", "dog"]])
    first, second = model.nearest(["the", "old", "dog"], trees, k=2)
    assert (first["text"], first["input"]) == ("the old dog", 1)
    assert first["similarity"] == pytest.approx(1, abs=1e-5)
    assert second["similarity"] < first["similarity"]


def test_a_saved_model_parses_alike(model, tmp_path):
    save(model, tmp_path / "model")
    save(model, tmp_path / "model", overwrite=True)
    assert "grammar" not in json.loads((tmp_path / "model" / "model.json").read_text())["head"]
    assert gtree.load(tmp_path / "model").predict([WORDS]) == model.cpu().predict([WORDS])
    for file in (tmp_path / "model").glob("grammar.json"):
        file.write_text(file.read_text().replace('"dog"', '"cow"'))
        with pytest.raises(ValueError, match=r"grammar\.json has changed"):
            gtree.load(tmp_path / "model")


@pytest.fixture
def attachments(write):
    """Only the last word tells where the PP belongs, which a PCFG cannot see."""
    low = "(S (N we) (VP (V ate) (NP (N {}) (PP (P with) (N {})))))"
    high = "(S (N we) (VP (VP (V ate) (N {})) (PP (P with) (N {}))))"
    rows = [
        form.format(food, last)
        for food in ("rice", "soup", "fish", "pasta", "bread")
        for form, last in ((low, "salt"), (high, "forks"), (low, "herbs"), (high, "spoons"))
    ]
    return write("meals.ptb", "\n".join(rows * 3))


def test_the_net_learns_what_the_grammar_cannot(attachments):
    settings = {"epochs": 12, "word_dropout": 0.0, "batch_size": 5, "progress": False}
    scores = gtree.train("parse", attachments, dev=attachments, **settings).record["metrics"]
    assert scores["dev.pcfg_f1"] < 0.9 < scores["dev.f1"] == scores["dev.oracle_f1"] == 1


def test_the_plain_parser_learns_too(attachments):
    settings = {"epochs": 6, "word_dropout": 0.0, "batch_size": 5, "progress": False}
    scores = gtree.train("bracket", attachments, dev=attachments, **settings).record["metrics"]
    assert scores["dev.right_branching_f1"] < 0.9 < scores["dev.unlabelled_f1"]


def test_training_lists_come_from_a_grammar_that_lacks_their_trees(write):
    text = "(S (N a) (V b))\n" * 19 + "(ODD (N a) (V b))"
    trees = [normal_form(tree) for tree in gtree.read_brackets(write("a.ptb", text))]
    model = gtree.train("parse", trees, dev=trees, epochs=1, progress=False)
    *_, jackknifed = model.encode_training(trees)
    assert (jackknifed.counts[:, 0].max(), model.encode(trees[-1]).counts[:, 0].max()) == (0, 1)
    (parse,) = model.parse([["a", "b", "b"]])
    assert (parse.fallback, to_brackets(parse)) == (True, "(ROOT (FALLBACK (N a) (V b) (V b)))")
    assert "fallback" in gtree.draw(["a", "b", "b"], model=model).text


def test_held_out_trees_stay_out_of_the_grammar(write):
    path = write("a.ptb", "\n".join(f"(S (N w{i}) (V b))" for i in range(30)))
    model = gtree.train("parse", path, epochs=1, progress=False)
    assert len(model.head["grammar"]["words"]) == 27 + 1


def test_the_margin_loss_on_paper():
    scores = torch.tensor([[2.0, 1.5, 1.0, -torch.inf], [5.0, 0.0, 4.0, 6.0]])
    errors = torch.tensor([[3, 1, 1, 0], [0, 9, 4, 0]])
    assert float(margin_loss(scores, errors, 0.1)) == pytest.approx((2.2 - 1.5 + 0) / 2)


def test_gold_merges_are_those_of_binarize(treebank):

    for tree in treebank:
        binary = Binarize()(CollapseUnaries()(tree))
        assert binary.num_nodes == 2 * len(tokens(tree)) - 1
        spans = token_spans(binary)[len(tokens(tree)) :]
        assert sorted(merge[2:] for merge in gold_merges(tree)) == sorted(spans)


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("a.csv", "text\na", {}, "holds a table.*trees in brackets"),
        ("a.ptb", "(S (-NONE- *))", {}, r"a.ptb: holds no examples"),
        ("a.ptb", "(S (N a) (N b))\n" * 4, {"max_words": 1}, "Raise max_words"),
        ("a.ptb", "(N a)", {"candidates": 0}, "candidates must be from 1 to 5,000"),
        ("a.ptb", "(N a)", {"beam": 2}, "is for bracket, solve, not for parse"),
    ],
)
def test_bad_input_is_named(write, name, content, settings, message):
    with pytest.raises(ValueError, match=message):
        gtree.train("parse", write(name, content), **settings)
