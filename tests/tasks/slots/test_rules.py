"""The gold rule and the baseline's, on trees that are written out as word/head/relation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.datasets import generate_orders, load_svo
from gtree.datasets.word_orders import PHENOMENA, SPLITS
from gtree.graph import from_heads
from gtree.tasks.slots import gold_heaps, slots_by_rule
from tests.graphs import sentences

VERBS = {"sang", "danced", "cooked", "ate", "fined", "leave", "left"}

CASES = {
    "Al/2/nsubj ate/0/root fish/2/obj": ["ate Al fish"],
    "Al/2/NSUBJ ate/0/ROOT fish/2/DOBJ": ["ate Al fish"],
    "door/3/nsubj:pass was/3/aux:pass opened/0/root by/5/case Al/3/obl:agent": ["opened Al door"],
    "door/3/nsubjpass was/3/auxpass opened/0/root": ["opened - door"],
    "He/3/nsubj:pass was/3/aux:pass given/0/root tea/3/obj": ["given - tea"],
    "soup/3/nsubj is/3/cop hot/0/root": ["hot soup -"],
    "There/2/expl is/0/root tea/2/nsubj": ["is tea -"],
    "Thanks/0/root and/3/cc regards/1/conj": ["Thanks - -"],
    "Al/2/nsubj said/0/root Bo/4/nsubj ate/2/ccomp fish/4/obj": ["said Al ate - - Bo fish"],
    "Bo/2/nsubj ate/4/csubj fish/2/obj matters/0/root": ["matters ate - Bo fish"],
    "Al/2/nsubj wants/0/root to/4/mark leave/2/xcomp": ["wants Al leave"],
    "Al/2/nsubj told/0/root Bo/2/iobj to/5/mark leave/2/xcomp": ["told Al leave - - Bo"],
    "Al/2/nsubj sang/0/root and/4/cc danced/2/conj": ["sang Al -", "danced Al -"],
    "Al/2/nsubj sang/0/root Bo/4/nsubj danced/2/conj": ["sang Al -", "danced Bo -"],
    "Al/2/nsubj cooked/0/root ate/2/conj fish/2/obj": ["cooked Al fish", "ate Al fish"],
    "Al/3/nsubj:pass was/3/aux:pass caught/0/root fined/3/conj": ["caught - Al", "fined - Al"],
    "tea/3/nsubj is/3/cop hot/0/root sweet/3/conj": ["hot tea -", "sweet tea -"],
    "Al/3/nsubj Bo/1/conj left/0/root": ["left Al -"],
    "Go/0/root Al/3/nsubj left/0/root": ["Go - -", "left Al -"],
    "他/4/nsubj 把/3/case 门/4/obl:patient 打开/0/root": ["打开 他 门"],
    "门/4/nsubj:pass 被/4/aux:pass 他/4/nsubj 打开/0/root": ["打开 他 门"],
}


def tree_of(text):
    words, heads, relations = zip(*(token.split("/") for token in text.split()), strict=True)
    tags = ["VERB" if word in VERBS else "X" for word in words]
    return from_heads([int(head) - 1 for head in heads], words, tags, relations)


def spelled(tree, heap, gap="-"):
    return [tree.words[node] if node >= 0 else gap for node in heap]


@pytest.mark.parametrize("text", CASES)
def test_gold_heaps(text):
    tree = tree_of(text)
    expected = [(heap.split() + ["-"] * 7)[:7] for heap in CASES[text]]
    assert [spelled(tree, heap) for heap in gold_heaps(tree, 2)] == expected


@given(sentences(), st.data())
def test_any_labels_give_well_formed_heaps(tree, data):
    label = st.sampled_from(
        ["nsubj", "csubj", "nsubj:pass", "obj", "ccomp", "xcomp", "conj", "cop"]
    )
    tree.relations, tree.tags = [data.draw(label) for _ in tree.words], ["VERB"] * tree.num_nodes
    heaps = gold_heaps(tree, 3)
    assert [heap[:3] for heap in heaps] == gold_heaps(tree, 1)
    for heap in heaps:
        filled = [slot for slot, node in enumerate(heap) if node >= 0]
        assert len({heap[slot] for slot in filled}) == len(filled)
        assert all((slot - 1) // 2 in filled for slot in filled[1:])


@pytest.fixture(scope="module")
def orders():
    return {split: generate_orders(split) for split in SPLITS}


def test_the_rule_finds_the_roles_that_the_grammar_meant(orders):
    for tree in orders["test"] + orders["ood"]:
        assert spelled(tree, gold_heaps(tree)[0], "") == tree.roles


def test_generated_splits_hold_out_what_they_say(orders):
    def open_class(split):
        pairs = (pair for d in orders[split] for pair in zip(d.words, d.tags, strict=True))
        return {word for word, tag in pairs if tag in ("NOUN", "PROPN", "VERB", "ADJ", "ADV")}

    fixed = {"said", "stood", "yesterday", "昨天"}
    assert open_class("ood") & (open_class("train") | open_class("dev")) == fixed
    longest = max(data.num_nodes for data in orders["train"] + orders["dev"])
    assert longest < min(data.num_nodes for data in orders["ood"])
    assert not {tuple(d.words) for d in orders["train"]} & {tuple(d.words) for d in orders["test"]}
    assert {data.phenomenon for data in orders["ood"]} == set(PHENOMENA) - {"plain"}


def test_the_three_word_corpus():
    train, test, ood = ({tuple(d.words) for d in load_svo(s)} for s in ("train", "test", "ood"))
    assert (len(train), len(test - train), len(ood)) == (63, 17, 10)
    assert not set().union(*ood) & set().union(*train, *test)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The door was opened by Alice.", "opened Alice door"),
        ("The soup is hot.", "hot soup -"),
        ("She is in the garden.", "garden She -"),
        ("There is a problem.", "is problem -"),
        ("He said that she left.", "said He left"),
    ],
)
def test_the_baseline(nlp, text, expected):
    (parse,) = gtree.from_text([text])
    assert spelled(parse, slots_by_rule(parse)) == expected.split()
