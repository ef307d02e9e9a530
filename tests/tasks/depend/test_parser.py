import shutil

import pytest
import spacy
import torch

import gtree
import gtree.shipping.component
from gtree.graph import from_heads
from gtree.tasks.depend import attachment_scores
from gtree.tasks.depend.biaffine import Biaffine
from gtree.tasks.slots import sentences


def test_spacy_splits_where_it_can_and_a_contraction_becomes_its_words(spanish, write):
    model = gtree.load(spanish)
    assert (model.head["language"], model.head["learns_boundaries"]) == ("es", False)
    one, blank = model.predict(["Ana  sale del mar.\nLuis habla del campo.", " "], first=7)
    assert one["words"][:6] == ["Ana", "sale", "de", "el", "mar", "."]
    assert one["heads"] == [1, -1, 4, 4, 1, 1, 7, -1, 10, 10, 7, 7]
    assert (blank["words"], blank["conllu"]) == ([], "")
    assert one["conllu"].startswith("# sent_id = 7-1\n# text = Ana sale del mar.\n1\tAna\t_\tPROPN")
    assert "\n3-4\tdel\t" in one["conllu"]
    trees = list(gtree.read_conllu(write("found.conllu", one["conllu"])))
    assert [tree.relations for tree in trees] == [one["relations"][:6]] * 2
    assert model.evaluate(trees)["raw.las"] == 1


def test_word_boundaries_are_learned_where_spacy_lacks_them(chinese):
    model, text = gtree.load(chinese), "小朋友不喜歡書。 我常常買巧克力。"
    (tree,) = model.parse([text])
    assert tree.words == ["小朋友", "不", "喜歡", "書", "。", "我", "常常", "買", "巧克力", "。"]
    assert [text[a:b] for a, b in tree.offsets.tolist()] == tree.words
    first, _ = model.clauses(text)[0]["clauses"]
    assert [part and part["text"] for part in first.values()] == [
        "喜歡",
        "小朋友",
        "書",
        None,
        "不",
    ]


def test_a_files_other_columns_and_comments_stay(spanish, write, block):
    given = "# sent_id = mine\n" + block("1 Ana", "2 sale").replace("sale\t_", "sale\tsalir")
    model = gtree.load(spanish)
    (answer,) = model.predict(model.read_inputs(write("new.conllu", given)))
    assert answer["conllu"].splitlines()[:2] == ["# sent_id = mine", "# text = Ana sale"]
    assert "2\tsale\tsalir\tVERB\t_\t_\t0\troot" in answer["conllu"]


def test_a_sentence_past_the_limit_is_refused(spanish):
    with pytest.raises(ValueError, match="may have 1,000 words, and this one has 1,001"):
        gtree.load(spanish).predict(["mar " * 1001])


def test_a_sentences_scores_do_not_depend_on_its_batch():
    scorer, sizes = Biaffine(4, 5, 3, 0.0), [3, 70, 1, 40, 3]
    for weight in scorer.parameters():
        torch.nn.init.normal_(weight)
    h, table = torch.randn(sum(sizes), 4), torch.full((sum(sizes), 70), -torch.inf)
    for rows, scores in scorer.arcs(scorer(h), sizes):
        table[rows, : scores.size(1)] = scores
    for own, part in zip(h.split(sizes), table.split(sizes), strict=True):
        ((_, alone),) = scorer.arcs(scorer(own), [len(own)])
        torch.testing.assert_close(part[:, : len(own)], alone, atol=1e-4, rtol=1e-4)
        assert part[:, len(own) :].isneginf().all()


def test_scores_count_punctuation_ignore_subtypes_and_align_other_words():
    gold = from_heads(
        [1, -1, 1, 1], ["ab", "c", "d", "."], None, ["nsubj:pass", "root", "obj", "punct"]
    )
    same = from_heads([1, -1, 1, 2], gold.words, None, ["nsubj", "ROOT", "obl", "punct"])
    assert attachment_scores([gold], [same]) == {"words": 1, "upos": 1, "uas": 0.75, "las": 0.5}
    cut = from_heads([2, 2, -1, 2, 2], [*"abcd."], None, ["nsubj", "nsubj", "root", "obj", "punct"])
    assert attachment_scores([gold], [cut])["las"] == pytest.approx(2 * 3 / 9)
    with pytest.raises(ValueError, match="other characters"):
        attachment_scores([gold], [from_heads([-1], ["ab"])])


def test_its_folder_is_a_pipeline_and_goes_with_a_model_that_uses_it(spanish, write, tmp_path):
    copy = shutil.copytree(spanish, tmp_path / "copy")
    for _ in range(2):  # The second time, it is cached.
        (tree,) = gtree.from_text("Marta viene del norte.", copy, cache=True)
        assert tree.relations == ["nsubj", "root", "case", "det", "obl", "punct"]
    rows = "text,label\n" + "".join(f"Ana sale del mar {n}.,{n % 2}\n" for n in range(12))
    gtree.train("classify", write("rows.csv", rows), pipeline=copy, out=tmp_path / "a", epochs=1)
    before = gtree.load(tmp_path / "a").predict(["Luis habla del mar."])
    shutil.rmtree(copy)
    assert (
        gtree.load((tmp_path / "a").rename(tmp_path / "b")).predict(["Luis habla del mar."])
        == before
    )
    with pytest.raises(ValueError, match="task classify, which is no parser"):
        gtree.from_text("Ana", tmp_path / "b")


def test_it_fills_a_doc(spanish, chinese, tmp_path):
    nlp = spacy.blank("es")
    nlp.add_pipe("gtree", config={"model": str(spanish)})
    text = " Ana sale del mar.  Luis habla del campo."
    doc, empty = nlp.pipe([text, ""])
    assert (doc.text, len(list(doc.sents)), len(empty)) == (text, 2, 0)
    assert [(t.text, t.dep_, t.head.text) for t in doc[1:4]] == [
        *(("Ana", "nsubj", "sale"), ("sale", "ROOT", "sale"), ("del", "case", "mar"))
    ]
    nlp = spacy.blank("zh")
    nlp.add_pipe("gtree", config={"model": str(chinese)})
    nlp.to_disk(tmp_path / "nlp")
    doc = spacy.load(tmp_path / "nlp")("老師不買蘋果。")
    assert [(t.text, t.pos_) for t in doc][:3] == [("老師", "NOUN"), ("不", "ADV"), ("買", "VERB")]


def test_parse_takes_a_stream_of_graphs(spanish):
    file, parser = spanish.parent / "es_tiny-ud-train.conllu", gtree.load(spanish)
    slots = gtree.train("slots", file, trees="gold", epochs=1, hidden=8)
    assert [len(model.parse(gtree.read_conllu(file))) for model in (parser, slots)] == [27, 27]


def test_a_model_of_gold_trees_places_the_phrases_after_a_contraction(spanish):
    file = spanish.parent / "es_tiny-ud-train.conllu"
    model = gtree.train("slots", file, trees="gold", pipeline=spanish, epochs=1, hidden=8)
    (answer,) = model.clauses("Ana sale del mar. Luis habla del campo.")
    assert [clause["subject"]["text"] for clause in answer["clauses"]] == ["Ana", "Luis"]


def test_folds_divide_the_whole_treebank_however_large(spanish, monkeypatch):
    trees, sizes = list(gtree.read_conllu(spanish.parent / "es_tiny-ud-train.conllu")), []
    monkeypatch.setattr(sentences, "_PART", 13)
    monkeypatch.setattr(
        sentences, "parses_by_folds", lambda part, *_: sizes.append(len(part)) or part
    )
    assert len(list(sentences.with_gold(trees, 1, str(spanish), folds=3))) == 27
    assert sizes == [27]


def test_slots_learns_a_parser_from_too_few_sentences_for_folds(samples, capsys):
    file = samples / "sentences.conllu"
    settings = {"parser_epochs": 1, "epochs": 1, "hidden": 8, "progress": False}
    assert gtree.train("slots", file, learn_parser=True, **settings).record["finished"]
    printed = capsys.readouterr().err
    assert "too few sentences for folds" in printed
    assert all(line.startswith("Note:") for line in printed.splitlines())


def test_a_language_that_is_not_used_gets_a_note(samples, capsys):
    settings = {"boundaries": "learned", "language": "de", "epochs": 1, "bilstm": 2, "hidden": 4}
    gtree.train("depend", samples / "sentences.conllu", **settings)
    assert "'language' has no effect" in capsys.readouterr().err


def test_hints_follow_the_parse_and_never_the_gold_tree(spanish):
    file = spanish.parent / "es_tiny-ud-train.conllu"
    model = gtree.train("slots", file, pipeline=spanish, folds=1, epochs=1, hidden=8)
    tree = next(gtree.read_conllu(file))
    relabelled = tree.clone().update({"relations": ["dep"] * tree.num_nodes})
    true, false = map(model.encode, model.prepare([tree, relabelled], model.head, str(spanish)))
    assert not torch.equal(true.gold[0], false.gold[0])
    assert torch.equal(true.hint_id[: tree.num_nodes], false.hint_id[: tree.num_nodes])
    hinted = true.hint_id[: tree.num_nodes, 0].nonzero().flatten().tolist()
    assert hinted == sorted(node for node in true.gold[0].tolist() if node >= 0)
    with pytest.raises(ValueError, match="parsed to give hints"):
        gtree.train("slots", file, trees="gold", hints=True)


def test_slots_reads_its_training_text_through_parsers_that_never_saw_it(
    chinese, monkeypatch, tmp_path
):
    file, seen, train = chinese.parent / "tiny.conllu", [], gtree.train

    def spy(task, trees, **options):
        seen.append((len(trees), options["bilstm"]))
        return train(task, trees, **options)

    monkeypatch.setattr("gtree.training.run.train", spy)
    settings = {"pipeline": chinese, "folds": 2, "hidden": 16, "batch_size": 4, "lr": 0.01}
    model = train("slots", file, epochs=8, out=tmp_path / "model", **settings)
    assert seen == [(18, 24)] * 2
    assert model.record["metrics"]["dev.clauses.f1"] == 1
    train("slots", file, epochs=1, **settings)
    assert len(seen) == 2  # The parses are cached.

    model, text = gtree.load(tmp_path / "model"), "我不買書。老師常常喜歡蘋果。"
    assert model.clauses(text, by="model") == model.clauses(text, by="rule")
    outline = gtree.draw(text, model=model).text.split("\n\n")
    assert [part.split()[0] for part in outline] == ["買", "買", "喜歡", "喜歡"]
