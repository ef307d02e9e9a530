import pytest
import torch

import gtree
from gtree.graph import join_pair
from gtree.io.text import spacy as parsing
from gtree.io.text.tokens import split_tokens
from gtree.training.comparison import agreement
from gtree.viz.report import verdict

SMALL = {"hidden": 8, "word_size": 8, "epochs": 1, "progress": False}
TEXTS = ["很好, 真的", "не плохо", "( a | b )", "bad", "not at all good", "x+y=z"] * 3


@pytest.fixture(autouse=True)
def _no_pipeline(monkeypatch):
    monkeypatch.setattr(parsing, "load_pipeline", lambda name: pytest.fail(f"It loads {name}."))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't stop!", "Don ' t stop !"),
        ("[MAX 2 19]", "[ MAX 2 19 ]"),
        ("我用GPU。", "我 用 GPU 。"),
        ("यह किताब है", "यह किताब है"),
        ("  ", ""),
    ],
)
def test_tokens(text, tokens):
    assert split_tokens(text) == tokens.split()
    assert gtree.from_text(text, "tokens")[0].words == tokens.split()


@pytest.mark.parametrize(
    ("task", "header"),
    [
        ("classify", "text\tlabel"),
        ("regress", "text\tscore"),
        ("entail", "text_a\ttext_b\tlabel"),
        ("relate", "text_a\ttext_b\tscore"),
    ],
)
def test_each_task_trains_and_answers_without_a_parser(task, header, write, tmp_path):
    is_pair = "text_a" in header
    rows = [
        "\t".join([*[f"{text} {i}"] * (1 + is_pair), str(1 + i % 2)])
        for i, text in enumerate(TEXTS)
    ]
    file = write("data.tsv", "\n".join([header, *rows]))
    model = gtree.train(task, file, layer="learned", out=tmp_path / "model", **SMALL)
    inputs = [(text, text) if is_pair else text for text in ("很好 a b", "", "bad")]
    answers = model.predict(inputs)
    assert answers == gtree.load(tmp_path / "model").predict(inputs)
    assert [answer.get("label", answer.get("score")) is None for answer in answers] == [0, 1, 0]
    if not is_pair:
        tree = model.explain("not at all bad").data
        assert tree.words == ["not", "at", "all", "bad", "", "", ""]
        assert ">all<" in str(gtree.draw("not at all bad", model=model))
        with pytest.raises(ValueError, match="at most 5,000 tokens"):
            model.predict("a " * 5001)


def test_a_table_in_chinese_needs_no_pipeline(write, capsys):
    rows = [f"这家店的菜{'很不'[i % 2]}好吃{i},{'好差'[i % 2]}" for i in range(12)]
    file = write("reviews.csv", "\n".join(["text,label", *rows]))
    model = gtree.train("classify", file, layer="learned", **SMALL)
    assert model.explain("很好吃").data.words == ["很", "好", "吃", "", ""]
    assert "--pipeline" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("tag", {}, "needs one a word"),
        ("classify", {"layers": 2}, "cannot be stacked"),
        ("classify", {"bidirectional": True}, "takes no 'bidirectional'"),
    ],
)
def test_refusals(task, settings, message):
    with pytest.raises(ValueError, match=message):
        gtree.train(task, formulas(), layer="learned", **SMALL, **settings)


def formulas():
    texts = [f"( a{i} ( b ( c d{i % 2} ) ) )" for i in range(20)]
    graphs = gtree.from_text(texts, "brackets")
    return [graph.update({"label": "xy"[i % 2]}) for i, graph in enumerate(graphs)]


def test_a_comparison_has_it_as_a_kind_of_its_own(tmp_path):
    models = ["bag", "learned", "n-ary"]
    results = gtree.compare(formulas(), models=models, seeds=1, out=tmp_path, **SMALL)
    assert [results["models"][name]["kind"] for name in models] == [
        *("no tree", "learned tree", "tree")
    ]
    f1 = results["models"]["learned"]["tree_f1"]
    assert (f1["left"], f1["right"]) == (0, 1)
    assert "right-branching ones 1.000" in verdict(results)


def test_a_comparison_without_a_parser_claims_no_trees(write):
    rows = [f"{text} {i}\t{'xy'[i % 2]}" for i, text in enumerate(TEXTS)]
    file = write("data.tsv", "\n".join(["text\tlabel", *rows]))
    settings = SMALL | {"pipeline": "tokens", "seeds": 1}
    results = gtree.compare(file, models=["bag", "learned"], **settings)
    assert "tree_f1" not in results["models"]["learned"]
    with pytest.raises(ValueError, match="makes no trees for child-sum to read"):
        gtree.compare(file, models=["bag", "learned", "child-sum"], **settings)


def test_agreement_counts_phrases_of_words_on_each_side_of_a_pair(monkeypatch):
    left, right = gtree.from_text(["( ( a b ) ( c d ) )", "( a ( b c ) )"], "brackets")
    pairs = [join_pair(left, right).update({"label": label}) for label in "xyxy"]
    model = gtree.train("entail", pairs, dev=pairs, layer="learned", **SMALL)
    monkeypatch.setattr(model.encoder.layer.tree, "score_pairs", lambda a, _: torch.zeros(len(a)))
    # Ties go to the left, so the learned trees branch left: of ab, abc and ab, one is right.
    f1 = agreement.tree_agreement(model, pairs[:1])
    assert f1 == pytest.approx({"learned": 1 / 3, "left": 1 / 3, "right": 2 / 3})
