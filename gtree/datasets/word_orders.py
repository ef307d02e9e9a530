"""A small grammar of English and Chinese in which position says little about a word's role."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from torch_geometric.data import Data

from gtree.graph import from_heads


class Split(NamedTuple):
    sentences: int
    """How many sentences are generated for each phenomenon."""
    lexicon: int
    lengths: range


SPLITS = {
    "train": Split(500, 0, range(3, 13)),
    "dev": Split(100, 1, range(3, 17)),
    "test": Split(100, 0, range(3, 13)),
    "new_words": Split(100, 2, range(3, 13)),
    "longer": Split(100, 0, range(17, 41)),
    "ood": Split(100, 2, range(17, 41)),
}

_ENGLISH = ("plain", "modifiers", "passive", "object_first", "inversion", "candidates")
PHENOMENA = (*_ENGLISH, "chinese", "ba", "bei")

# Three lexicons of each kind of word, which share none.
_WORDS = {
    "PROPN": "Ada Ben Cleo Dev Eli Fay | Gus Hana Ivo | Jo Kai Lena Milo",
    "NOUN": "cook cart dog gate nurse boat child lamp | judge horse box clerk | goat poet van twin",
    "VERB": "push lift watch paint follow touch | pull wash guard | kick visit haunt greet",
    "ADJ": "old small red quiet heavy | young blue tall | shy green odd wet",
    "ADV": "slowly often gently | quickly never | boldly rarely",
    "zh PROPN": "小明 小红 老王 阿华 | 小李 老张 | 小陈 阿美 老刘",
    "zh NOUN": "老师 学生 小狗 箱子 汽车 孩子 | 医生 桌子 小猫 | 司机 椅子 工人 邻居",
    "zh VERB": "推开 找到 带走 看见 拉住 | 抱起 送走 挡住 | 发现 抓住 撞倒",
    "zh ADJ": "年轻 漂亮 安静 | 高大 聪明 | 奇怪 勇敢 可爱",
    "zh ADV": "已经 终于 又 | 突然 也 | 马上 居然",
}


@dataclass(eq=False)
class _Word:
    form: str
    tag: str
    relation: str
    left: list["_Word"] = field(default_factory=list)
    right: list["_Word"] = field(default_factory=list)

    def in_order(self, head: "_Word | None" = None) -> Iterator[tuple["_Word", "_Word | None"]]:
        for word in (*self.left, self, *self.right):
            yield from [(self, head)] if word is self else word.in_order(self)


_Clause = tuple[_Word, _Word | None, _Word | None]
"""The predicate with all below it, who does it, and to whom."""


def generate_orders(split: str = "train") -> list[Data]:
    """Generate English and Chinese sentences in which position says little about a word's role.

    The graphs are trees of Universal Dependencies, and every call gives the same ones. Each has
    ``phenomenon``, the name of its construction, such as ``"passive"``. ``roles`` has its root,
    subject and object words, with ``""`` for a role that is not filled.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``; no sentence of ``"test"`` is in ``"train"``.
            The harder tests are ``"new_words"``, ``"longer"``, and ``"ood"``, which has both new
            words and longer sentences.
    """
    if split not in SPLITS:
        raise ValueError(f"The splits are {', '.join(SPLITS)}; got {split!r}.")
    (count, lexicon, lengths), draw = SPLITS[split], random.Random(split)
    taken = {tuple(data.words) for data in generate_orders()} if split == "test" else set()
    graphs: list[Data] = []
    phenomena = PHENOMENA[1:] if lengths.start > 6 else PHENOMENA  # A plain sentence is never long.
    for phenomenon in phenomena:
        goal = len(graphs) + count
        while len(graphs) < goal:
            rate = 0 if phenomenon == "plain" else draw.uniform(0, min(0.8, lengths.stop / 30))
            grammar = _Grammar(draw, lexicon, rate, chinese=phenomenon not in _ENGLISH)
            roles = grammar.sentence(phenomenon)
            words, heads = zip(*roles[0].in_order(), strict=True)
            forms, tags, relations = zip(*((w.form, w.tag, w.relation) for w in words), strict=True)
            if len(words) in lengths and forms not in taken:
                place = {word: i for i, word in enumerate(words)} | {None: -1}
                data = from_heads([place[head] for head in heads], forms, tags, relations)
                data.phenomenon, data.roles = phenomenon, [w.form if w else "" for w in roles]
                graphs.append(data)
    return graphs


@dataclass
class _Grammar:
    draw: random.Random
    lexicon: int
    rate: float
    """The chance of each modifier."""
    chinese: bool

    def sentence(self, phenomenon: str) -> _Clause:
        clause = self.plain() if phenomenon == "chinese" else getattr(self, phenomenon)()
        end = "。" if self.chinese else "?" if clause[0].left[0].form == "did" else "."
        clause[0].right.append(_Word(end, "PUNCT", "punct"))
        return clause

    def plain(self, relation: str = "root") -> _Clause:
        doer, thing = self._noun("nsubj"), self._noun("obj")
        return self._verb(relation, [doer], [thing]), doer, thing

    def modifiers(self) -> _Clause:
        verb, doer, thing = self.plain()
        verb.left.insert(0, self._setting())
        return verb, doer, thing

    def passive(self) -> _Clause:
        thing, agent = self._noun("nsubj:pass"), self._noun("obl:agent", "by")
        agents = [agent] if self.draw.random() < 0.7 else []
        verb = self._verb("root", [thing, _Word("was", "AUX", "aux:pass")], agents)
        return verb, agent if agents else None, thing

    def object_first(self) -> _Clause:
        doer, thing = self._noun("nsubj"), self._noun("obj")
        return self._verb("root", [thing, *self._comma(), doer], []), doer, thing

    def inversion(self) -> _Clause:
        doer, kind = self._noun("nsubj"), self.draw.randrange(3)
        if kind == 0:
            thing = self._noun("obj")
            verb = self._verb("root", [_Word("did", "AUX", "aux"), doer], [thing], ending="")
            return verb, doer, thing
        if kind == 1:
            return _Word("stood", "VERB", "root", [self._place("obl")], [doer]), doer, None
        said = self.plain("ccomp")[0]
        return _Word("said", "VERB", "root", [said, *self._comma()], [doer]), doer, said

    def candidates(self) -> _Clause:
        """A second verb: in a relative, adverbial, object or conjoined clause."""
        verb, doer, thing = self.plain()
        match self.draw.randrange(4):
            case 0:
                who = _Word("that", "PRON", "nsubj")
                noun = self.draw.choice([word for word in (doer, thing) if word])
                noun.right.append(self._verb("acl:relcl", [who], [self._noun("obj")]))
            case 1:
                verb.left[:0] = self.plain("advcl")[0], *self._comma()
                verb.left[0].left.insert(0, _Word("when", "SCONJ", "mark"))
            case 2:
                doer, verb.relation = self._noun("nsubj"), "ccomp"
                return _Word("said", "VERB", "root", [doer], [verb]), doer, verb
            case _:
                both = _Word("and", "CCONJ", "cc")
                verb.right.append(self._verb("conj", [both], [self._noun("obj")]))
        return verb, doer, thing

    def ba(self) -> _Clause:
        doer, thing = self._noun("nsubj"), self._noun("obl:patient", "把")
        return self._verb("root", [doer, thing], []), doer, thing

    def bei(self) -> _Clause:
        thing, doer = self._noun("nsubj:pass"), self._noun("nsubj")
        agents = [doer] if self.draw.random() < 0.7 else []
        verb = self._verb("root", [thing, _Word("被", "AUX", "aux:pass"), *agents], [])
        return verb, doer if agents else None, thing

    def _verb(
        self, relation: str, left: list[_Word], right: list[_Word], ending: str = "ed"
    ) -> _Word:
        verb = self._word("VERB", relation)
        verb.left = left + [self._word("ADV", "advmod") for _ in self._some(1)]
        places = [self._place("obl") for _ in self._some(2)]
        if self.chinese:
            verb.left[1:1], verb.right = places, [_Word("了", "AUX", "aux"), *right]
        else:
            verb.form, verb.right = verb.form + ending, right + places
        if relation == "root" and ending:
            verb.left[:0] = [self._setting() for _ in self._some(1)]
        return verb

    def _noun(self, relation: str, case: str = "", depth: int = 2) -> _Word:
        noun = self._word("PROPN" if self.draw.random() < 0.3 else "NOUN", relation)
        if noun.tag == "NOUN" and self.chinese:
            noun.left = [self._noun("nmod", "", depth - 1) for _ in self._some(min(depth, 1))]
            noun.left += [self._word("ADJ", "amod") for _ in self._some(2)]
            for modifier in noun.left:
                modifier.right.append(_Word("的", "PART", "case"))
        elif noun.tag == "NOUN":
            noun.left = [_Word(self.draw.choice(["the", "one", "that"]), "DET", "det")]
            noun.left += [self._word("ADJ", "amod") for _ in self._some(2)]
            noun.right = [self._place("nmod", depth - 1) for _ in self._some(min(depth, 1))]
        if case:
            noun.left.insert(0, _Word(case, "ADP", "case"))
        return noun

    def _place(self, relation: str, depth: int = 1) -> _Word:
        cases = ["在", "为", "替"] if self.chinese else ["near", "behind", "beside"]
        return self._noun(relation, self.draw.choice(cases), depth)

    def _setting(self) -> _Word:
        """What may open a sentence: a place, or a bare noun that is not the subject."""
        when = _Word("昨天" if self.chinese else "yesterday", "NOUN", "obl")
        return when if self.chinese or self.draw.random() < 0.4 else self._place("obl")

    def _comma(self) -> list[_Word]:
        return [_Word(",", "PUNCT", "punct")] if self.draw.random() < 0.5 else []

    def _word(self, tag: str, relation: str) -> _Word:
        forms = _WORDS[f"zh {tag}" if self.chinese else tag].split("|")[self.lexicon].split()
        return _Word(self.draw.choice(forms), tag, relation)

    def _some(self, most: int) -> range:
        return range(sum(self.draw.random() < self.rate for _ in range(most)))
