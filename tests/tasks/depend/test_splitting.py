import json
import random
import runpy
from itertools import product

import pytest
import spacy

import gtree
import gtree.shipping.component
from gtree.graph import from_heads
from gtree.tasks.depend import document_scores, paragraphs, trees
from gtree.tasks.depend.splitting import Splitter, plan_splitting
from gtree.tasks.depend.tokens import spacy_tokens

VERBS = "lav mir llam compr cort cant tom dej llev busc toc us pag cerr salt tir sac ech am at"
NOUNS = ["pelo", "suelo", "cielo", "hilo", "pan", "mar", "vuelo", "palo"]


def flat(*tokens, comment=""):
    """A sentence whose first word heads the others. A token is "form", or "form=word+word"."""
    lines, count = [comment] if comment else [], 0
    for token in tokens:
        form, _, words = token.partition("=")
        words, misc = (words or form).split("+"), "SpaceAfter=No" if "~" in form else "_"
        if words[1:]:
            lines.append(f"{count + 1}-{count + len(words)}\t{form}" + "\t_" * 7 + f"\t{misc}")
        for word in words:
            count += 1
            arc = "0\troot" if count == 1 else "1\tdep"
            lines.append(f"{count}\t{word}\t_\tX\t_\t_\t{arc}\t_\t{'_' if words[1:] else misc}")
    return "\n".join(lines).replace("~", "") + "\n\n"


def clitics():
    blocks = [flat("Quiero", f"{verb}arlo={verb}ar+lo", ".") for verb in VERBS.split()]
    return "".join(blocks + [flat("Veo", "el", noun, ".") for noun in NOUNS])


@pytest.fixture
def read(write):
    return lambda text: list(gtree.read_conllu(write("treebank.conllu", text)))


def split(head, text):
    splitter = Splitter(json.loads(json.dumps(head)))
    return [sentence.words for sentence in splitter.sentences(text, spacy_tokens(text, "xx"))]


def test_a_new_token_is_split_by_a_saved_parser_and_written_validly(write, tmp_path, quick):
    file, out = write("es_a-ud-train.conllu", clitics()), tmp_path / "model"
    gtree.train("depend", file, out=out, epochs=1, **quick)
    model, text = gtree.load(out), "Quiero Pintarlo. Veo el hielo."
    (tree,) = model.parse([text])
    assert tree.words == ["Quiero", "Pintar", "lo", ".", "Veo", "el", "hielo", "."]
    assert [text[a:b] for a, b in tree.offsets.tolist()] == tree.words

    gtree.write_conllu(model.parse([text, "Veo", ["Veo"]]), path := tmp_path / "out.conllu")
    lines = path.read_text().splitlines()
    ids = [line.removeprefix("# sent_id = ") for line in lines if "sent_id" in line]
    assert ids == ["1-1", "1-2", "2", "3"]
    assert "2-3\tPintarlo" + "\t_" * 7 + "\tSpaceAfter=No" in lines
    scores = model.evaluate(list(gtree.read_conllu(path))[:1])
    assert scores["raw.las"] == scores["document.las"] == scores["document.sentences"] == 1

    nlp = spacy.blank("es")
    nlp.add_pipe("gtree", config={"model": str(out)})
    assert [len(sentence) for sentence in nlp(text).sents] == [3, 4]

    gtree.export(model, tmp_path / "small")
    assert b"lavar" in (out / "word_splitter.json").read_bytes()
    assert not any(b"lavar" in file.read_bytes() for file in (tmp_path / "small").iterdir())
    assert gtree.load(tmp_path / "small").predict("Quiero pintarlo")[0]["words"][2] == "lo"


def test_changes_of_spelling_are_learned_at_the_edge_and_within(read):
    blocks = [clitics()]
    for verb in VERBS.split():
        blocks.append(flat("Sigo", f"{verb}ándome={verb}ando+me"))
        blocks.append(flat("Hoy", f"{verb}emonos={verb}emos+nos"))
    for stem in ("cómpr", "córt", "tóm", "tóc", "cóbr"):
        blocks.append(flat("Ya", f"{stem}ala={stem.replace('ó', 'o')}a+la"))
    head = plan_splitting([read("".join(blocks))], "xx", "spacy")
    assert split(head, "Sigo pintándome") == [["Sigo", "pintando", "me"]]
    assert split(head, "Hoy Pintemonos") == [["Hoy", "Pintemos", "nos"]]
    assert split(head, "Ya dóblala") == [["Ya", "dobla", "la"]]
    assert split(head, "Quiero ana@pintarlo lo") == [["Quiero", "ana@pintarlo", "lo"]]
    (sentence,) = Splitter(head).sentences("Hoy pintemonos", [(0, 3), (4, 14)])
    assert sentence.offsets() == [(0, 3), (4, 14), (4, 14)]


def test_prefixes_and_suffixes_combine_as_training_never_had_them(read):
    stems = ["".join(letters) for letters in product("ktbd", "aiu", "rsn")]
    blocks = [flat(f"wa{s}=wa+{s}", f"{s}n{s}", f"{s[::-1]}hum={s[::-1]}+hum") for s in stems]
    head = plan_splitting([read("".join(blocks))], "xx", "spacy")
    assert split(head, "wagulhum") == [["wa", "gul", "hum"]]


def test_the_table_settles_a_token_unless_training_reads_it_in_two_ways(read):
    blocks = [flat("Quiero", "Carlo", ".")]
    for noun in NOUNS:
        blocks += flat("parle", "des=de+les", noun), flat("mange", "des", noun)
    head = plan_splitting([read(clitics() + "".join(blocks))], "xx", "spacy")
    assert split(head, "Quiero Carlo") == [["Quiero", "Carlo"]]
    assert split(head, "parle des x mange des x") == [
        ["parle", "de", "les", "x", "mange", "des", "x"]
    ]


def letters(count, seed):
    """Paragraphs in which a greeting has no full stop, and one after "approx" ends nothing."""
    draw, blocks = random.Random(seed), []
    for _ in range(count):
        name, noun = draw.choice(["Ann", "Bo", "Cy"]), draw.choice(NOUNS)
        blocks.append(flat("Dear", name, comment="# newpar"))
        blocks += flat("We", "sent", "approx~", ".", "5", f"{noun}~", "."), flat("Pay", "now~", ".")
    return "".join(blocks)


def test_sentence_ends_are_learned_only_where_they_beat_the_rule_on_dev_data(read):
    training, plain = read(letters(30, 0)), read(flat("Dear", "Ann", "We", "sent~", ".") * 9)
    text = "Dear Di We sent approx. 7 hats! Pay now\n\nor never."
    for splits in ([training], [training, read(letters(5, 1))]):
        found = split(plan_splitting(splits, "xx", "spacy"), text)
        assert [words[0] for words in found] == ["Dear", "We", "Pay", "or"]
    head = plan_splitting([training, read(letters(1, 1)) + plain], "xx", "spacy")
    assert head["sentence_ends"] is head["word_splitter"] is None
    assert [words[0] for words in split(head, text)] == ["Dear", "7", "Pay", "or"]


def test_paragraphs_follow_the_comments_the_spacing_and_the_limit(read, monkeypatch):
    blocks = flat("a~", ".~"), flat("b~", "."), flat("c"), flat("我", comment="# newdoc id = 2")
    given = read("".join(blocks) + flat("們"))
    assert [(p.text, p.starts) for p in paragraphs.paragraphs(given)] == [
        *(("a.b. c", {0, 2, 5}), ("我們", {0, 1}))
    ]
    monkeypatch.setattr(paragraphs, "MAX_TEXT_CHARACTERS", 5)
    assert [p.text for p in paragraphs.paragraphs(given)] == ["a.b.", "c", "我們"]


def test_documents_are_scored_across_other_sentences_tokens_and_words(read):
    gold = read(flat("a", "bc=b+x+c") + flat("d", "ef"))
    found = read(flat("a", "bc=b+c", "d", "e", "f"))
    assert document_scores(gold, found) == pytest.approx(
        {"tokens": 6 / 9, "sentences": 0, "words": 8 / 12, "upos": 8 / 12}
        | {"uas": 6 / 12, "las": 6 / 12}
    )
    found = read(flat("a", "bc") + flat("d") + flat("ef"))
    assert document_scores(gold, found)["sentences"] == pytest.approx(2 / 5)
    with pytest.raises(ValueError, match="got 1 for 6"):
        document_scores(gold, [from_heads([-1], ["a"])])


def test_words_of_a_token_are_paired_by_their_longest_common_subsequence(read):
    gold, found = read(flat("t=a+b+c+x+d+x+e")), read(flat("t=c+d+e+a+b"))
    assert document_scores(gold, found)["words"] == pytest.approx(2 * 3 / 12)


def test_a_document_without_full_stops_is_scored_whatever_its_length(spanish, read, monkeypatch):
    monkeypatch.setattr(trees, "MAX_DEPENDENCY_WORDS", 10)
    scores = gtree.load(spanish).evaluate(read(flat("Ana", "sale", "del=de+el", "mar") * 6))
    assert scores["document.words"] == 1
    assert scores["document.sentences"] == pytest.approx(2 / 11)  # The last of five parts is one.


def test_the_benchmark_compares_the_splitters(repository, tmp_path, monkeypatch, capsys):
    (tmp_path / "train.conllu").write_text(clitics())
    (tmp_path / "test.conllu").write_text(flat("Quiero", "pintarlo=pintar+lo", "."))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path)])
    runpy.run_path(repository / "benchmarks" / "splitting.py", run_name="__main__")
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row.split(" | ")[1] for row in rows] == ["57.14", "100.00"]
