import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.graph import from_heads
from gtree.graph.convention import heads_of
from gtree.io.text.offsets import word_offsets
from gtree.tasks.clauses import clause_scores, clauses_by_rule
from tests.graphs import sentences


def tree(text):
    """From word/TAG/head/relation, with heads from 1."""
    words, tags, heads, relations = zip(*(part.split("/") for part in text.split()), strict=True)
    return from_heads([int(head) - 1 for head in heads], words, tags, relations)


def texts(answer):
    return ["|".join(own["text"] if own else "" for own in c.values()) for c in answer["clauses"]]


CASES = {
    "The/DET/2/det guard/NOUN/8/nsubj who/PRON/4/nsubj slept/VERB/2/acl:relcl ,/PUNCT/4/punct "
    "did/AUX/8/aux not/PART/8/advmod fire/VERB/0/root or/CCONJ/10/cc shout/VERB/8/conj": [
        *("slept|The guard|||", "fire|The guard who slept|||not", "shout|The guard who slept|||not")
    ],
    "Al/PROPN/4/nsubj and/CCONJ/3/cc Bo/PROPN/1/conj gave/VERB/0/root tea/NOUN/4/obj "
    "to/ADP/7/case Cy/PROPN/4/obl when/ADV/10/advmod it/PRON/10/nsubj rained/VERB/4/advcl": [
        *("gave|Al and Bo|tea|Cy|", "rained|it|||")
    ],
    "Al/PROPN/2/nsubj moved/VERB/0/root it/PRON/2/obj to/ADP/5/case Rome/PROPN/2/obl": [
        "moved|Al|it||"
    ],
    "the/DET/2/det book/NOUN/0/root I/PRON/4/nsubj read/VERB/2/acl:relcl": ["read|I|the book||"],
    "towns/NOUN/0/root where/ADV/4/advmod I/PRON/4/nsubj live/VERB/1/acl:relcl": ["live|I|||"],
    "songs/NOUN/0/root written/VERB/1/acl by/ADP/4/case Al/PROPN/2/obl:agent": [
        "written|Al|songs||"
    ],
    "Bo/PROPN/5/nsubj is/AUX/5/cop not/PART/5/advmod a/DET/5/det cook/NOUN/0/root": [
        "a cook|Bo|||not"
    ],
    "我/PRON/2/nsubj 買/VERB/4/acl:relcl 的/PART/2/mark 書/NOUN/0/root": ["買|我|書||"],
    "警察/NOUN/2/nsubj 沒有/VERB/0/root 開槍/VERB/2/xcomp": ["開槍|警察|||沒有"],
    "他/PRON/2/nsubj 沒有/VERB/0/root 錢/NOUN/2/xcomp": ["沒有|他|錢||"],
}


@pytest.mark.parametrize("parse", CASES)
def test_the_rule(parse):
    assert texts(clauses_by_rule(tree(parse), tree(parse))) == CASES[parse]


def test_the_rule_reads_spacys_labels_and_gives_places_in_the_text(nlp):
    text = "The  door was opened by the cafe\u0301 owner.\nShe did not send the key to Bob."
    answer = clauses_by_rule(text, gtree.from_text(text)[0])
    assert texts(answer) == ["opened|the cafe\u0301 owner|The  door||", "send|She|the key|Bob|not"]
    recipient = answer["clauses"][1]["recipient"]
    assert text[recipient["start"] : recipient["end"]] == "Bob"


@given(sentences(), st.data())
def test_any_tree_gives_phrases_that_hold_their_heads(shape, choice):
    def drawn(names):
        size = shape.num_nodes
        return choice.draw(st.lists(st.sampled_from(names.split()), min_size=size, max_size=size))

    relations = drawn("nsubj obj conj xcomp acl:relcl acl punct case cop advmod iobj")
    parse = from_heads(heads_of(shape), drawn("that not used )"), drawn("VERB NOUN"), relations)
    answer = clauses_by_rule(parse, parse)
    offsets = word_offsets(answer["text"], parse.words)
    for phrase in (own for clause in answer["clauses"] for own in clause.values() if own):
        assert phrase["start"] <= offsets[phrase["token"]][0] < phrase["end"]


def test_a_clause_is_right_only_with_all_its_roles():
    gold = tree(
        "Al/PROPN/2/nsubj said/VERB/0/root old/ADJ/4/amod dogs/NOUN/5/nsubj bark/VERB/2/ccomp"
    )
    found = tree(
        "Al/PROPN/2/nsubj said/VERB/0/root old/ADJ/5/advmod dogs/NOUN/5/nsubj bark/VERB/2/ccomp"
    )
    answers = [[clauses_by_rule(own, own)] for own in (gold, found)]
    assert clause_scores(*answers) == {"precision": 1, "recall": 1, "f1": 1, "phrase_f1": 0.5}
    answers[1][0]["clauses"].pop()
    assert clause_scores(*answers)["recall"] == 0.5
    with pytest.raises(ValueError, match="needs one answer, got 0 for 1"):
        clause_scores(answers[0], [])


def test_a_model_without_learned_clauses_takes_the_rule(nlp, samples):
    model = gtree.train("slots", samples / "sentences.conllu", epochs=1, hidden=8)
    assert texts(model.clauses("He did not fire.")[0]) == ["fire|He|||not"]
    with pytest.raises(ValueError, match="has not learned clauses"):
        model.clauses("He did not fire.", by="model")
