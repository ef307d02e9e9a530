import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.graph import from_heads
from gtree.graph.convention import heads_of
from gtree.io.text.offsets import word_offsets
from gtree.tasks.clauses import clause_lines, clause_scores, clauses_by_rule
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
    # Negation
    "He/PRON/3/nsubj neither/CCONJ/3/cc:preconj signed/VERB/0/root nor/CCONJ/5/cc "
    "paid/VERB/3/conj": ["signed|He|||neither", "paid|He|||nor"],
    "He/PRON/4/nsubj is/AUX/4/cop neither/CCONJ/4/cc:preconj rich/ADJ/0/root nor/CCONJ/6/cc "
    "famous/ADJ/4/conj": ["rich|He|||neither", "famous|He|||nor"],
    "Neither/CCONJ/2/cc:preconj Al/PROPN/5/nsubj nor/CCONJ/4/cc Bo/PROPN/2/conj came/VERB/0/root": [
        "came|Neither Al nor Bo|||"
    ],
    "He/PRON/4/nsubj no/ADV/3/advmod longer/ADV/4/advmod owns/VERB/0/root it/PRON/4/obj": [
        "owns|He|it||no longer"
    ],
    "He/PRON/2/nsubj left/VERB/0/root not/PART/4/advmod long/ADV/5/advmod ago/ADV/2/advmod": [
        "left|He|||"
    ],
    "She/PRON/4/nsubj not/PART/4/advmod only/ADV/4/advmod sang/VERB/0/root but/CCONJ/6/cc "
    "danced/VERB/4/conj": ["sang|She|||", "danced|She|||"],
    "It/PRON/4/nsubj is/AUX/4/cop not/PART/4/advmod just/ADJ/0/root": ["just|It|||not"],
    "It/PRON/6/nsubj is/AUX/6/cop by/ADP/5/case no/DET/5/det means/NOUN/6/obl safe/ADJ/0/root": [
        "safe|It|||by no means"
    ],
    "I/PRON/3/nsubj never/ADV/3/advmod eat/VERB/0/root drink/VERB/3/conj or/CCONJ/6/cc "
    "smoke/VERB/3/conj but/CCONJ/8/cc sleep/VERB/3/conj": [
        *("eat|I|||never", "drink|I|||never", "smoke|I|||never", "sleep|I|||")
    ],
    "Al/PROPN/2/nsubj left/VERB/0/root without/SCONJ/4/mark paying/VERB/2/advcl": [
        *("left|Al|||", "paying||||without")
    ],
    # Passives
    "Ann/PROPN/3/nsubj:pass was/AUX/3/aux:pass given/VERB/0/root tea/NOUN/3/obj by/ADP/6/case "
    "Bo/PROPN/3/obl:agent": ["given|Bo|tea|Ann|"],
    "Ann/PROPN/3/nsubj:pass was/AUX/3/aux:pass told/VERB/0/root to/PART/5/mark go/VERB/3/xcomp": [
        *("told||to go|Ann|", "go|Ann|||")
    ],
    "他/PRON/3/nsubjpass 被/VERB/3/auxpass 授予/VERB/0/root 勳章/NOUN/3/dobj": ["授予||勳章|他|"],
    "他/PRON/3/nsubjpass 被/VERB/3/auxpass 選為/VERB/0/root 主席/NOUN/3/dobj": ["選為||他||"],
    "Al/PROPN/3/nsubj:pass was/AUX/3/aux:pass arrested/VERB/0/root and/CCONJ/5/cc sued/VERB/3/conj "
    "Rome/PROPN/5/obj": ["arrested||Al||", "sued|Al|Rome||"],
    "Al/PROPN/2/nsubj had/VERB/0/root it/PRON/2/obj repaired/VERB/2/xcomp": [
        *("had|Al|it||", "repaired||it||")
    ],
    # Relative clauses
    "the/DET/2/det day/NOUN/0/root she/PRON/4/nsubj left/VERB/2/acl:relcl": ["left|she|||"],
    "the/DET/2/det day/NOUN/0/root I/PRON/4/nsubj remember/VERB/2/acl:relcl": [
        "remember|I|the day||"
    ],
    "towns/NOUN/0/root I/PRON/3/nsubj drove/VERB/1/acl:relcl through/ADP/3/obl": ["drove|I|||"],
    "men/NOUN/0/root I/PRON/3/nsubj sent/VERB/1/acl:relcl it/PRON/3/obj to/ADP/3/obl": [
        "sent|I|it|men|"
    ],
    "books/NOUN/0/root I/PRON/3/nsubj want/VERB/1/acl:relcl to/PART/5/mark read/VERB/3/xcomp": [
        *("want|I|to read||", "read|I|books||")
    ],
    "men/NOUN/0/root I/PRON/3/nsubj think/VERB/1/acl:relcl left/VERB/3/ccomp": [
        *("think|I|left||", "left|men|||")
    ],
    "他/PRON/2/nsubj 離開/VERB/4/acl:relcl 的/PART/2/mark 時候/NOUN/0/root": ["離開|他|||"],
}


@pytest.mark.parametrize("parse", CASES)
def test_the_rule(parse):
    assert texts(clauses_by_rule(tree(parse), tree(parse))) == CASES[parse]


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        (
            "He neither signed the letter nor paid the fee.",
            ["signed|He|the letter||neither", "paid|He|the fee||nor"],
        ),
        ("He no longer owns the house.", ["owns|He|the house||no longer"]),
        ("She not only sang but also danced.", ["sang|She|||", "danced|She|||"]),
        ("He does not eat, drink or smoke.", [f"{v}|He|||not" for v in ("eat", "drink", "smoke")]),
        ("Ann was given a book by Bo.", ["given|Bo|a book|Ann|"]),
        ("Ann was elected president.", ["elected||Ann||"]),
        ("Ann was told that it rained.", ["told||it rained|Ann|", "rained|it|||"]),
        (
            "The man was arrested and sued the city.",
            ["arrested||The man||", "sued|The man|the city||"],
        ),
        ("I remember the day she left.", ["remember|I|the day she left||", "left|she|||"]),
        (
            "That is the reason that she left.",
            ["is|That|the reason that she left||", "left|she|||"],
        ),
    ],
)
def test_the_rule_on_spacys_trees(nlp, text, clauses):
    assert texts(clauses_by_rule(text, gtree.from_text(text)[0])) == clauses


def modifiers(answer):
    phrases = (clause["predicate"]["modifiers"] for clause in answer["clauses"])
    return [[(phrase["preposition"], phrase["text"]) for phrase in own] for own in phrases]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "On Monday, Al met Bo in Paris because of the strike.",
            [[("On", "Monday"), ("in", "Paris"), ("because of", "the strike")]],
        ),
        ("She left yesterday.", [[(None, "yesterday")]]),
        ("The book was not given to Ann by Bo.", [[]]),
        ("This is the house that she lives in.", [[], [("in", "the house")]]),
        (
            "Al/PROPN/2/nsubj ran/VERB/0/root out/ADP/6/case of/ADP/3/fixed the/DET/6/det "
            "house/NOUN/2/obl today/NOUN/2/obl:unmarked",
            [[("out of", "the house"), (None, "today")]],
        ),
        (
            "towns/NOUN/0/root in/ADP/3/case which/PRON/5/obl I/PRON/5/nsubj live/VERB/1/acl:relcl",
            [[("in", "towns")]],
        ),
        (
            "on/ADP/2/case days/NOUN/0/root she/PRON/4/nsubj left/VERB/2/acl:relcl",
            [[(None, "days")]],
        ),
        ("他/PRON/4/nsubj 在/ADP/3/case 北京/PROPN/4/nmod 工作/VERB/0/root", [[("在", "北京")]]),
    ],
)
def test_other_phrases_come_with_their_prepositions(nlp, given, expected):
    parse = tree(given) if "/" in given else gtree.from_text(given)[0]
    assert modifiers(clauses_by_rule(parse, parse)) == expected


def test_modifiers_are_printed_after_the_roles(nlp):
    text = "Al slept in Rome today."
    cells = ["predicate: slept", "subject: Al", "modifier: in Rome", "modifier: today"]
    assert clause_lines(clauses_by_rule(text, gtree.from_text(text)[0])) == [[text], ["", *cells]]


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

    relations = drawn(
        "nsubj obj conj xcomp acl:relcl acl punct case cop advmod iobj obl cc ccomp "
        "prep pobj pcomp nsubj:pass"
    )
    parse = from_heads(
        heads_of(shape),
        drawn("that not used ) no longer in or day"),
        drawn("VERB NOUN ADP"),
        relations,
    )
    answer = clauses_by_rule(parse, parse)
    offsets = word_offsets(answer["text"], parse.words)
    phrases = [own for clause in answer["clauses"] for own in clause.values() if own]
    for phrase in phrases + [own for role in phrases for own in role.get("modifiers", ())]:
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
