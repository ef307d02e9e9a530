"""Where sentences end: by a rule, and by a model that corrects the rule as a treebank would."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise

from gtree.support.progress import announce
from gtree.tasks.depend import choices
from gtree.tasks.depend.paragraphs import Paragraph
from gtree.tasks.depend.sentence import Spans
from gtree.tasks.depend.tokens import ANY_LANGUAGE, blank_pipeline, forms_at

_BLANK_LINE = re.compile(r"\n\s*\n")
_PENALTY = 1.0
_CUT_COST = 4
"""A false cut counts as so many missed ones, since many texts are a single sentence."""


def sentence_starts(text: str, spans: Spans, weights: choices.Weights | None) -> list[int]:
    """Return the number of each token that starts a sentence. A blank line always starts one."""
    starts = _by_rule(text, spans)
    if weights is not None:
        scores = (choices.score(weights, gap) for gap in _gaps(text, spans, starts))
        starts = {place for place, score in enumerate(scores, 1) if score > math.log(_CUT_COST)}
    for place, ((_, end), (start, _)) in enumerate(pairwise(spans), 1):
        if _BLANK_LINE.search(text, end, start):
            starts.add(place)
    return sorted({0, *starts}) if spans else []


def learn_ends(training: Iterable[Paragraph], dev: Iterable[Paragraph]) -> dict[str, float] | None:
    """Return weights for :func:`sentence_starts`, or ``None`` unless they beat the rule on dev."""
    dev = list(dev)
    by_rule = _mistakes(dev, None)
    if len(by_rule) < 2:
        return None
    weights = choices.fit(_examples(training), _PENALTY)
    by_model = _mistakes(dev, weights)
    mended = [cost for place, cost in by_rule.items() if place not in by_model]
    broken = [cost for place, cost in by_model.items() if place not in by_rule]
    if sum(mended) - sum(broken) <= math.hypot(*mended, *broken):  # Chance may give that much.
        return None
    announce(
        f"On dev data, the rule for the ends of sentences makes {len(by_rule):,} mistakes, and a "
        f"learned model {len(by_model):,}. So the parser uses that model."
    )
    return weights


def _examples(training: Iterable[Paragraph]) -> Iterator[tuple[list[str], list[str]]]:
    for paragraph in training:
        text, spans = paragraph.text, paragraph.spans
        gaps = _gaps(text, spans, _by_rule(text, spans))
        for (start, _), gap in zip(spans[1:], gaps, strict=True):
            yield (gap, []) if start in paragraph.starts else ([], gap)


def _mistakes(dev: Sequence[Paragraph], weights: choices.Weights | None) -> dict[object, int]:
    """Map the place of each false or missed cut to its cost."""
    costs: dict[object, int] = {}
    for number, paragraph in enumerate(dev):
        text, spans = paragraph.text, paragraph.spans
        found = {spans[place][0] for place in sentence_starts(text, spans, weights)}
        costs |= {(number, start): 1 for start in paragraph.starts - found}
        costs |= {(number, start): _CUT_COST for start in found - paragraph.starts}
    return costs


def _by_rule(text: str, spans: Spans) -> set[int]:
    """A sentence ends at a mark such as a full stop, by spaCy's rule."""
    from spacy.pipeline import Sentencizer
    from spacy.tokens import Doc

    forms = [text[start:end] for start, end in spans]
    doc = Sentencizer()(Doc(blank_pipeline(ANY_LANGUAGE).vocab, words=forms))
    starts = set()
    for place in (token.i for token in doc[1:] if token.is_sent_start):
        if not _BLANK_LINE.search(text, spans[place - 1][1], spans[place][0]):
            # spaCy leaves every mark with the sentence before, even one that opens a quotation.
            while doc[place - 1].is_left_punct and _opens(text, spans[place - 1][0]):
                place -= 1
            starts.add(place)
    return starts


def _opens(text: str, start: int) -> bool:
    is_opening = unicodedata.category(text[start]) in ("Ps", "Pi")
    return start > 0 and (is_opening or text[start - 1].isspace())


def _gaps(text: str, spans: Spans, by_rule: set[int]) -> Iterator[list[str]]:
    """Yield the features of each gap between two tokens. Stored models depend on their spelling."""
    forms = ["", "", *forms_at(text, spans), "", ""]
    shapes = list(map(_shape, forms))
    # A token with digits or many marks may be private, and its shape says enough.
    words = [
        form.lower() if form.isalpha() or len(form) < 5 else shape
        for form, shape in zip(forms, shapes, strict=True)
    ]
    spaces = ["", *(" " if end < start else "" for (_, end), (start, _) in pairwise(spans)), ""]
    for place in range(1, len(spans)):
        # The gap lies between b and c. Capitals name the shapes of the tokens.
        a, b, c, d = words[place : place + 4]
        A, B, C, D = shapes[place : place + 4]
        before, here, after = spaces[place - 1 : place + 2]
        rule = "cut" if place in by_rule else "join"
        yield [
            rule,
            f"{rule} gap {here}",
            f"{rule} B {B}",
            f"{rule} C {C}",
            f"{rule} BC {B}{here}|{C}",
            f"{rule} ABC {A}{before}|{B}{here}|{C}",
            f"{rule} BCD {B}{here}|{C}{after}|{D}",
            f"ABCD {A}|{B}{here}|{C}|{D}",
            f"b {b}",
            f"c {c}",
            f"{rule} bC {b}{here}|{C}",
            f"{rule} cC {c}|{C}",
            f"Bc {B}|{c}|{C}",
            f"aB {a}|{B}",
            f"ab {a}|{b}",
            f"bc {b}|{c}",
            f"cd {c}|{d}",
            f"Cd {C}|{d}",
            f"end {b[-2:]}|{C}",
        ]


@lru_cache(maxsize=1 << 14)
def _shape(form: str) -> str:
    """Return the kinds of a token's characters, such as ``Aa`` for *Dog* and ``A.`` for *A!?*."""
    kinds = [kind for kind, _ in groupby(map(_kind, form))]
    return "".join(kinds[:4]) + ("1" if len(form) == 1 else "")


@lru_cache(maxsize=1 << 14)
def _kind(letter: str) -> str:
    """All marks that end a sentence are alike, so that one which training lacks does so too."""
    from spacy.pipeline import Sentencizer

    if letter in Sentencizer.default_punct_chars:
        return "."
    category = unicodedata.category(letter)
    if category[0] in "LM":
        return "A" if letter.isupper() else "a"
    return "9" if category[0] == "N" else unicodedata.normalize("NFKC", letter)
