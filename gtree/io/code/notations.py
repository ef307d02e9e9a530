"""The table of notations, which take the place of a spaCy pipeline for formulas and code."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

import torch
from torch_geometric.data import Data

from gtree.graph.notation import BRACKETS, JSON, MIXED_CODE, PLAN, S_EXPRESSION
from gtree.io.code.formulas import QUOTED, Tree, brackets, calls, listops, s_expression
from gtree.io.code.infix import BINARY, infix
from gtree.io.code.languages import LANGUAGES, from_code
from gtree.io.code.newick import newick
from gtree.io.nested.values import from_json_text, from_plan_text

_WORD = r"[^\W\d_]{2,}"
_PROSE = re.compile(rf"\b{_WORD}[,.:;!?]? +[^\W\d_]|[^\W\d_] +{_WORD}|[\u3040-\u9fff]{{3}}")
_OPERATOR_WORDS = "and|or|not|xor|nand|nor|if|implies|add|sub|mul|div|mod|min|max|plus|minus|times"
_SYMBOL_WORDS = re.compile(rf"\b(?:{_OPERATOR_WORDS}|true|false)\b", re.IGNORECASE)
_SMALL_WORDS = re.compile(r"\b(the|an?|is|was|it|I|of|to|in|see|very|so)\b", re.IGNORECASE)
_FLAT = re.compile(r"\([^()]+\)|\[[^\[\]]+\]")
_DATE = re.compile(r"[0-9]{4}([-/])[0-9]{2}\1[0-9]{2}|[0-9]{1,2}([-/])[0-9]{1,2}\2[0-9]{4}")


@dataclass(frozen=True)
class Notation:
    """One way of writing trees. Calling it reads a text. A blank one gives a graph without nodes.

    Attributes:
        read: Turns a text into its graph, or raises ``ValueError``.
        example: A short text in this notation, for messages about formulas.
        recognizes: Whether a text is in this notation, and could hardly be English. By default the
            notation is used only where the user names it.
    """

    read: Callable[[str], Data]
    example: str = ""
    recognizes: Callable[[str], bool] = lambda _: False

    def __call__(self, text: str) -> Data:
        return self.read(text)


def _formulas(
    name: str, parse: Callable[[str], Tree], example: str, looks_so: Callable[[str], object]
) -> dict[str, Notation]:
    def read(text: str) -> Data:
        tree = parse(text)
        graph = tree.graph(name)
        if parse is newick:  # The second column tells a missing length from 0.
            rows = [(tree.lengths.get(n, 0), n in tree.lengths) for n in range(len(tree.words))]
            graph.x = torch.tensor(rows, dtype=torch.float32).reshape(-1, 2)
            graph.ordered = False  # A phylogeny is the same however its branches are listed.
        return graph

    def recognizes(text: str) -> bool:
        try:
            return bool(looks_so(re.sub(QUOTED, "q", text)) and parse(text).edges)
        except ValueError:
            return False

    return {name: Notation(read, example, recognizes)}


def _has_words(text: str) -> bool:
    """Whether the text has a word of several letters that names no usual operator or value."""
    return re.search(_WORD, _SYMBOL_WORDS.sub(" ", text)) is not None


def _is_list(text: str, opening: str) -> bool:
    """``(Laughter and applause)`` and ``[see page 4]`` are English, and ``(and x y)`` is not."""
    if not text.startswith(opening) or not (members := text[1:-1].split()):
        return False
    if opening in text[1:]:
        return True
    is_operator = not members[0][0].isalnum() and not members[0][-1].isalnum()
    return len(members) > 1 and (is_operator or not _has_words(" ".join(members[1:])))


def _looks_like_calls(text: str) -> bool:
    is_plain = re.fullmatch(r"[^\W\d]\w*\((e?s|[0-9]{4})\)", text)  # Such as friend(s).
    has_arithmetic = re.search(r"[\w)](?<![0-9][eE])[-+*/^<>=%&|][\w(]", text)
    return bool(re.match(r"[^\s(),]+\(", text)) and not is_plain and not has_arithmetic


def _looks_infix(text: str) -> bool:
    """``well-known``, ``cats and dogs`` and ``(- 1 -2)`` could be read as infix, and are not."""
    if re.match(r"\(\s*([-+]\s|\w+\s+[-+]\w)|and/or", text) or _DATE.fullmatch(text):
        return False
    if re.search(r"\w\(.*[-+*/^<>=%&|,]", text[:500]):
        return True
    tokens = re.findall(r"\w+|\S", text)
    after_operands = (b for a, b in pairwise(tokens) if a == ")" or a[-1].isalnum())
    operators = set(map(str.lower, after_operands)) & {*BINARY, "!"}
    is_only_maths = bool(operators - {"-", "/", "&", "and", "or", "mod"})
    return is_only_maths or bool(operators and ("(" in text[1:] or not _has_words(text)))


def _looks_like_newick(text: str) -> bool:
    has_its_marks = text.endswith(";") or ":" in text or "(" in text[1:] or not _has_words(text)
    return text.startswith(("(", "[&")) and "," in text and has_its_marks


def _refuse_mixed_code(text: str) -> Data:
    raise ValueError("this model reads several languages, so give it files, with their suffixes.")


NOTATIONS: dict[str, Notation] = {
    **_formulas("calls", calls, "and(x, or(y, z))", _looks_like_calls),
    **_formulas("infix", infix, "1 + 2 * (3 - 4)", _looks_infix),
    **_formulas("listops", listops, "[MAX 2 [MIN 4 7 ] ]", lambda text: _is_list(text, "[")),
    **_formulas("newick", newick, "((A:0.1,B:0.2):0.3,C:0.4);", _looks_like_newick),
    **_formulas(S_EXPRESSION, s_expression, "(+ 1 (* 2 3))", lambda text: _is_list(text, "(")),
    **_formulas(BRACKETS, brackets, "( ( not c ) ( and b ) )", lambda _: False),
    **{name: Notation(partial(from_code, language=name)) for name in LANGUAGES},
    MIXED_CODE: Notation(_refuse_mixed_code),
    JSON: Notation(from_json_text),
    PLAN: Notation(from_plan_text),
}
"""The notations by name. Of those that recognise equally many texts, the first is taken."""


def are_formulas(texts: Iterable[str]) -> bool:
    """Whether these texts are formulas, and not sentences or words.

    A single symbol, or a formula with a fault, says little either way. So a fifth of the texts must
    be recognised, and those must be more than twice as many as the sentences.
    """
    texts = [text for text in texts if text]
    others = [text for text in texts if not _notations_of(text)]
    unbracketed = (text[:1000] for text in others if not _FLAT.fullmatch(text))
    sentences = sum(bool(_PROSE.search(_SYMBOL_WORDS.sub("#", text))) for text in unbracketed)
    formulas = len(texts) - len(others)
    return (formulas > 2 * sentences and 5 * formulas >= len(texts)) or _are_facts(set(texts))


def _are_facts(texts: set[str]) -> bool:
    """Texts such as ``(likes ann bo)`` have few first words, and none of English's small words."""
    if not all(_FLAT.fullmatch(text) and not _SMALL_WORDS.search(text) for text in texts):
        return False
    return 0 < 3 * len({text[1:].split()[0] for text in texts}) <= len(texts)


def guess_notation(texts: Iterable[str]) -> str | None:
    """Return the notation of these formulas, or ``None`` if the texts are sentences or words.

    Raises:
        ValueError: If several notations fit. The message names them.
    """
    texts = [text.strip() for text in texts]
    if not are_formulas(texts):
        return None
    if not (formulas := [text for text in texts if _notations_of(text)]):
        return S_EXPRESSION if "".join(texts).startswith("(") else "listops"
    counts = Counter(name for text in formulas for name in _notations_of(text))
    best = max(NOTATIONS, key=counts.__getitem__)
    rivals = Counter(_notations_of(t)[0] for t in formulas if best not in _notations_of(t))
    if best == "calls" and rivals["infix"]:
        best = "infix"  # It reads calls too.
    mixed = [name for name, count in rivals.items() if 5 * count >= len(formulas)]
    if mixed := [name for name in mixed if {name, best} - {"calls", "infix"}]:
        raise _ambiguous("are in several notations", [best, *mixed])
    return _kind_of_brackets(" ".join(formulas)) if best == S_EXPRESSION else best


@lru_cache(maxsize=512)
def _notations_of(text: str) -> tuple[str, ...]:
    """Nearly anything in round brackets is an S-expression, so any other notation goes first."""
    names = [name for name, notation in NOTATIONS.items() if notation.recognizes(text)]
    return tuple(name for name in names if name != S_EXPRESSION) or tuple(names)


def _kind_of_brackets(formulas: str) -> str:
    """In S-expressions, nine brackets in ten open with a symbol, not always after a space."""
    count = formulas.count("(")
    if len(re.findall(r"\((?=\s*\()", formulas)) > count / 10 or not re.search(r"\(\S", formulas):
        return BRACKETS
    if len(re.findall(r"\(\s*-?[0-9]", formulas)) > count / 2 and not _has_words(formulas):
        raise _ambiguous(
            "open their brackets with numbers, not operators", [BRACKETS, S_EXPRESSION]
        )
    return S_EXPRESSION


def _ambiguous(cause: str, names: list[str]) -> ValueError:
    choices = ", or ".join(f"{name}, as in {NOTATIONS[name].example}" for name in names)
    return ValueError(f"the formulas {cause}. Choose one with --pipeline: {choices}")
