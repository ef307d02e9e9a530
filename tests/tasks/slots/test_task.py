import copy

import pytest
import torch

import gtree
from gtree.datasets import generate_orders
from gtree.datasets.word_orders import PHENOMENA
from gtree.graph import from_heads
from gtree.recipes.slots import orders
from gtree.tasks.slots import gold_heaps, slot_name
from gtree.training import RECIPES

QUICK = {"hidden": 32, "word_size": 16, "lr": 0.01, "depth": 2, "average": 0.0, "progress": False}
QUICK |= {"dropout": 0.0, "batch_size": 10}


@pytest.fixture(scope="module")
def corpus():
    english = [data for data in generate_orders("test") if data.words[0].isascii()]
    return english + [data for data in generate_orders("dev") if data.phenomenon == "candidates"]


@pytest.fixture(scope="module")
def on_gold(corpus):
    return gtree.train("slots", corpus, trees="gold", epochs=6, **QUICK)


@pytest.fixture(scope="module")
def on_text(nlp, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slots")
    gtree.write_conllu(corpus, folder / "train.conllu")
    steady = QUICK | {
        "average": 0.95,
        "dev": corpus[::4],
        "epochs": 10,
    }  # Rounding must not decide.
    gtree.train("slots", folder / "train.conllu", out=folder / "model", **steady)
    return gtree.load(folder / "model")


def words(answer):
    return [{name: slot["word"] for name, slot in heap.items()} for heap in answer["heaps"]]


def test_raw_text_with_new_words(on_text):
    passive, short, clause, joined, two, blank = on_text.predict(
        [
            "The door was opened by Alice",
            "The door was opened.",
            "Alice said the farmer opened the door.",
            "Alice opened the door and closed the window.",
            "Alice opened the door. Bob closed it.",
            " ",
        ],
        by="model",
    )
    opened = {"root": "opened", "subject": "Alice", "object": "door"}
    assert words(passive) == [opened]
    assert words(short) == [opened | {"subject": None}]
    inner = {"object.subject": "farmer", "object.object": "door"}
    assert words(clause) == [{"root": "said", "subject": "Alice", "object": "opened", **inner}]
    assert words(joined) == [opened, {"root": "closed", "subject": "Alice", "object": "window"}]
    assert [heap["root"]["token"] for heap in two["heaps"]] == [1, 6]
    assert on_text.describe(blank) == ["-", " "]
    assert on_text.describe(short)[0].startswith("root = opened (")
    assert all(0.5 < slot["probability"] <= 1 for slot in passive["heaps"][0].values())


def test_the_rule_answers_where_it_is_better_on_dev_data(nlp, corpus, on_gold, monkeypatch):
    dev = corpus[1::10]
    model = gtree.train("slots", corpus[::40], dev=dev, epochs=1, **QUICK)
    scores, texts = model.record["metrics"], [tree.words for tree in dev]
    by_rule, by_model = (model.predict(texts, by=by) for by in ("rule", "model"))
    assert scores["dev.rule_all_slots"] > scores["dev.all_slots"]
    assert model.predict(texts) == by_rule != by_model

    found = [[[slot["token"] for slot in h.values()] for h in a["heaps"]] for a in by_rule]
    gold = [gold_heaps(tree, 1)[0] for tree in dev]
    exact = [
        heaps[0][:3] == [n if n >= 0 else None for n in top]
        for heaps, top in zip(found, gold, strict=True)
    ]
    assert scores["dev.rule_exact"] == pytest.approx(sum(exact) / len(dev))
    pairs = zip(by_rule, by_model, strict=True)
    subjects = [[own["heaps"][0]["subject"] for own in pair] for pair in pairs]
    agreed = [(one, other) for one, other in subjects if one["token"] == other["token"]]
    assert agreed
    assert all(one == pytest.approx(other, abs=1e-5) for one, other in agreed)

    monkeypatch.setitem(scores, "dev.all_slots", scores["dev.rule_all_slots"])
    assert model.predict(texts) == by_model
    with pytest.raises(ValueError, match="only by='model' works"):
        on_gold.predict(dev, by="rule")


@pytest.mark.parametrize(
    ("text", "heaps"),
    [
        ("The door was opened by Alice.", [["opened", "Alice", "door"]]),
        ("The soup is hot and the tea is cold.", [["hot", "soup", None], ["cold", "tea", None]]),
        ("She said that it is in the box.", [["said", "She", "box", "it"]]),
        ("There is a dog.", [["is", "dog", None]]),
        ("He was arrested and sued the city.", [["arrested", None, "He"], ["sued", "He", "city"]]),
    ],
)
def test_the_rule_reads_spacys_trees_as_those_of_ud(on_text, text, heaps):
    (answer,) = on_text.predict(text, by="rule")
    assert [list(heap.values()) for heap in words(answer)] == heaps


@pytest.mark.parametrize("name", ["on_gold", "on_text"])
def test_gold_labels_reach_only_the_targets(request, name, corpus):
    model, trees = request.getfixturevalue(name), corpus[::20]
    changed = [copy.copy(t).update({"relations": ["obj"] * t.num_nodes}) for t in trees]
    assert model.predict(changed) == model.predict(trees)
    assert "obl:agent" not in model.encoder.words.vocabulary.relation_ids
    inputs = (model.prepare(own, model.head, "en_core_web_sm") for own in (trees, changed))
    for one, other in zip(*(map(model.encode, own) for own in inputs), strict=True):
        size = one.sizes[0]
        assert torch.equal(one.label_id[:size], other.label_id[:size])


def test_scores_are_those_of_the_answers(corpus):
    model = gtree.train("slots", corpus, trees="gold", epochs=2, **QUICK)
    trees, exact, whole = corpus[::3], [], []
    for tree, answer in zip(trees, model.predict(trees), strict=True):
        found = [{name: slot["token"] for name, slot in h.items()} for h in answer["heaps"]]
        gold = [
            {slot_name(s): n if n >= 0 else None for s, n in enumerate(heap) if s < 3 or n >= 0}
            for heap in gold_heaps(tree, 2)
        ]
        exact.append(list(found[0].values())[:3] == list(gold[0].values())[:3])
        whole.append(found == gold)
    passives = [right for right, t in zip(exact, trees, strict=True) if t.phenomenon == "passive"]
    scores = model.evaluate(trees)
    assert 0 < scores["all_slots"] == sum(whole) / len(trees) < scores["exact"]
    assert scores["exact"] == sum(exact) / len(trees)
    assert scores["passive.exact"] == sum(passives) / len(passives)


def test_structure_carries_over_to_new_words_and_lengths_where_position_does_not(monkeypatch):
    monkeypatch.setattr(orders, "KERNELS", ["structure", "position"])
    monkeypatch.setattr(orders, "generate_orders", lambda split: generate_orders(split)[::2])
    scores = RECIPES["treeheap-orders"].run(epochs=7, lr=0.006, average=0.95, progress=False)
    assert scores["ood.exact"] > 0.85
    assert scores["position.ood.exact"] < 0.1
    each = [scores[f"ood.{name}.exact"] for name in PHENOMENA[1:]]
    assert sum(each) / len(each) == pytest.approx(scores["ood.exact"])


def test_shards_give_the_same_model(corpus, tmp_path, device):
    options = {"trees": "gold", "epochs": 1, "cpu": device == "cpu", **QUICK}
    gtree.write_shards(corpus[::5], tmp_path)
    models = [gtree.train("slots", data, **options) for data in (corpus[::5], tmp_path)]
    torch.testing.assert_close(*(model.state_dict() for model in models), atol=1e-3, rtol=0)


def test_a_model_of_gold_trees_warns_of_raw_text(on_gold, nlp, capsys):
    on_gold.predict("It works.")
    assert "trained on gold trees" in capsys.readouterr().err


def test_the_shallow_experiment():
    scores = RECIPES["treeheap-svo"].run(epochs=300, progress=False)
    for split in ("train", "test", "ood"):
        assert scores[f"{split}.exact"] == scores[f"{split}.subheap"] == 1
    assert scores["seq_linear.train.exact"] == 1
    assert scores["seq_linear.ood.exact"] == scores["bow_linear.ood.exact"] == 0
    assert min(scores[f"write.{k}"] for k in ("word1.subject", "word2.root", "word3.object")) > 0.99


def test_the_treebank_experiment_has_every_column(nlp, corpus, tmp_path):
    from gtree.recipes.slots import treebank

    for start, split in enumerate(("train", "dev", "test")):
        gtree.write_conllu(corpus[start::25], tmp_path / f"{split}.conllu")
    scores = treebank.run(str(tmp_path), out=tmp_path / "model", epochs=1, **QUICK)
    assert {f"{p}test.exact" for p in ("", "pointer.", "raw.", "raw.pointer.")} < set(scores)
    assert 0.3 < scores["raw.rule.test.exact"] < 1
    assert gtree.load(tmp_path / "model").head["trees"] == "parsed"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nHi,x\n", "a.csv: .* slots learns from CoNLL-U"),
        ("a.conllu", "", "holds no examples"),
        ("a.conllu", "1\tGo\t_\t_\t_\t_\t0\t_\t_\t_\n2\ton\t_\t_\t_\t_\t1\t_\t_\t_\n", ":1: gold"),
        ("a.conllu", "1\tin\t_\t_\t_\t_\t0\t_\t_\t_\n2\tit\t_\t_\t_\t_\t1\tpobj\t_\t_\n", "'pobj'"),
    ],
)
def test_files_that_give_no_gold_slots(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        gtree.train("slots", write(name, content))


def test_other_mistakes(on_gold, corpus, samples):
    with pytest.raises(
        ValueError,
        match="'layer' is for classify, regress, relate, entail, tag, spans, not for slots",
    ):
        gtree.train("slots", corpus, layer="lstm")
    with pytest.raises(ValueError, match="'kernel' is for slots, not for classify"):
        gtree.train("classify", corpus, kernel="content")
    with pytest.raises(ValueError, match="needs a dependency tree"):
        on_gold.predict(gtree.read_brackets(samples / "phrases.txt"))
    crowded = from_heads([-1] + [0] * 100, ["go"] * 101, ["VERB"] * 101, ["conj"] * 101)
    with pytest.raises(ValueError, match="may have 100 predicates"):
        on_gold.evaluate([crowded])
