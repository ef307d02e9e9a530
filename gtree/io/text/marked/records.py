"""A marked text from named values: a table's row, a JSON object, or a user's dictionary."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gtree.graph import from_heads
from gtree.io.tables.columns import Columns
from gtree.io.tables.examples import TEXT
from gtree.io.tables.header import plain_name
from gtree.io.text.marked import counting
from gtree.io.text.marked.counting import Offsets
from gtree.io.text.marked.text import Marked, read_marks, with_spans
from gtree.io.text.offsets import word_offsets

_ONE = "aspect", "aspect_term", "term", "target", "span", "entity"
_TWO = [("e1", "e2"), ("entity1", "entity2"), ("span1", "span2"), ("arg1", "arg2")]
_TWO += [("subject", "object"), ("subj", "obj"), ("head", "tail"), ("h", "t")]


def _span_columns(number: int, names: Sequence[str]) -> Columns:
    columns = {f"span{number}" if number else "aspect": tuple(names)}
    for end, synonyms in (("start", ("start", "from", "begin")), ("end", ("end", "to"))):
        bare = (f"{word}{number or ''}" for word in synonyms)
        columns[f"{end}{number or ''}"] = (*(f"{n}_{w}" for n in names for w in synonyms), *bare)
    return columns


LABEL: Columns = {"label": ("label", "polarity", "sentiment", "relation")}
SPANS: Columns = {
    **_span_columns(0, _ONE),
    **_span_columns(1, [pair[0] for pair in _TWO]),
    **_span_columns(2, [pair[1] for pair in _TWO]),
}
"""The columns that may say where the spans lie."""

_NAME_KEYS = "name", "text", "word"
_TOKENS: Columns = {
    "words": ("token", "tokens", "words"),
    "heads": ("stanford_head", "heads", "head"),
    "tags": ("stanford_pos", "tags", "pos"),
    "relations": ("stanford_deprel", "deprel", "relations"),
    "ner": ("stanford_ner", "ner"),
}


def from_row(row: Mapping[str, Any]) -> Marked:
    """Find the spans of a row, which has ``text`` and perhaps some of the keys of ``SPANS``."""
    spans = _spans_of(row)
    if not spans or not row["text"].strip():
        return read_marks(row["text"])
    return with_spans(row["text"], spans)


def from_record(record: Mapping[str, Any], renamed: Columns | None = None) -> Marked:
    """Read a JSON object that has a text, as a table's row does, or tokens, as in TACRED.

    Its label and id are kept. ``renamed`` gives other names under which to look for its keys.
    """
    wanted = {**TEXT, **LABEL, **SPANS, **_TOKENS, "id": ("id",)}
    by_name = {plain_name(name): value for name, value in record.items()}
    row: dict[str, Any] = {}
    for key, usual in wanted.items():
        names = (plain_name(name) for name in (renamed or {}).get(key, usual))
        if (name := next((n for n in names if by_name.get(n) is not None), None)) is not None:
            row[key] = by_name[name]
    if isinstance(row.get("words"), list):
        marked = _from_tokens(row, by_name)
    elif isinstance(row.get("text"), str):
        marked = from_row(row)
    else:
        raise ValueError("the object needs a 'text', or a list of words in 'token'.")
    label_and_id: dict[str, Any] = {
        key: str(row[key]).strip() for key in ("label", "id") if key in row
    }
    return replace(marked, attributes={**marked.attributes, **label_and_id})


def _spans_of(row: Mapping[str, Any]) -> list[tuple[str, Offsets | None]]:
    """Each span's words, which may be empty, and its offsets, if it has any."""
    spans = []
    for keys in _keys_in(row):
        words, start, end = ("" if row.get(key) is None else row[key] for key in keys)
        if isinstance(words, Mapping):  # As in OpenNRE: {"name": "Ann", "pos": [0, 1]}
            place = words.get("pos", [words.get("start", ""), words.get("end", "")])
            if not isinstance(place, list | tuple) or len(place) != 2:
                raise ValueError(f"a span's 'pos' must be its start and end, got {place!r:.40}.")
            (start, end), words = place, next((words[k] for k in _NAME_KEYS if k in words), "")
        elif isinstance(words, list | tuple):
            if len(words) == 2 and start == end == "" and all(str(w).isdigit() for w in words):
                (start, end), words = words, ()
            words = " ".join(map(str, words))
        spans.append((str(words), _offsets(start, end)))
    return spans


def _keys_in(present: Collection[str]) -> list[tuple[str, str, str]]:
    """For each span, the keys of its words and offsets."""
    one, *two = [(name, f"start{n}", f"end{n}") for name, n in _NUMBERED]

    def is_given(keys: tuple[str, str, str]) -> bool:
        return keys[0] in present or (keys[1] in present and keys[2] in present)

    return two if all(map(is_given, two)) else [one] if is_given(one) else []


_NUMBERED = ("aspect", ""), ("span1", "1"), ("span2", "2")


def _offsets(start: Any, end: Any) -> Offsets | None:
    return None if start == end == "" else (_integer(start), _integer(end))


def _integer(value: Any) -> int:
    with suppress(ValueError):
        if 0 <= (number := float(str(value))) < 1e9 and number.is_integer():
            return int(number)
    raise ValueError(f"an offset or head must be a whole number of 0 or more, got {value!r}.")


def _from_tokens(row: Mapping[str, Any], by_name: Mapping[str, Any]) -> Marked:
    """As in TACRED, heads count from 1, and a root has 0."""
    words = row["words"]
    if not words or not all(isinstance(word, str) and word.strip() for word in words):
        raise ValueError("each token must be a string that is not blank.")
    lists = {key: row[key] for key in _TOKENS if isinstance(row.get(key), list)}
    if uneven := [key for key, values in lists.items() if len(values) != len(words)]:
        raise ValueError(f"there are {len(lists[uneven[0]])} {uneven[0]} for {len(words)} tokens.")
    sentence = row.get("text")
    is_same = isinstance(sentence, str) and counting.letters(sentence) == counting.letters(
        "".join(words)
    )
    text = str(sentence) if is_same else " ".join(words)
    has_heads_for_span = "heads" in lists and row.get("span1") is row["heads"]
    given = _spans_of({k: v for k, v in row.items() if k != "span1" or not has_heads_for_span})
    spans = _among_tokens(text, words, given, by_name)

    types = [""] * len(words)
    for (start, end), side in zip(spans, ("subj", "obj"), strict=False):
        if kind := str(by_name.get(f"{side}type") or ""):
            inside = (start < b and a < end for a, b in word_offsets(text, words))
            types = [kind if is_in else old for old, is_in in zip(types, inside, strict=True)]
    strings = {key: list(map(str, values)) for key, values in lists.items()}
    tree = None
    if "heads" in lists:
        heads = [_integer(head) - 1 for head in lists["heads"]]
        tree = from_heads(heads, words, strings.get("tags"), strings.get("relations"))
    attributes = {"ner": strings["ner"]} if "ner" in strings else {}
    attributes |= {"entity_type": types} if any(types) else {}
    return Marked(text, spans, words, tree, attributes)


def _among_tokens(
    text: str,
    tokens: Sequence[str],
    spans: Sequence[tuple[str, Offsets | None]],
    by_name: Mapping[str, Any],
) -> Sequence[Offsets]:
    """The spans' characters. Their words decide what the offsets count, or else the keys do."""
    names, offsets = [words for words, _ in spans], [place for _, place in spans if place]
    if not spans:
        raise ValueError("an object with tokens needs subj_start, subj_end, obj_start and obj_end.")
    if len(offsets) < len(spans):
        return with_spans(text, spans).spans
    is_named, is_open_nre = any(map(str.strip, names)), isinstance(by_name.get("h"), Mapping)
    if is_named and (places := counting.by_words(text, offsets, names, tokens)):
        return places
    if is_open_nre:  # Its name may be that of the entity, and not the words in the text.
        return counting.among_tokens(text, offsets, tokens, [counting.PAST_LAST_TOKEN])
    if is_named:
        raise ValueError(
            f"the offsets {str(offsets)[1:-1]} do not give {str(names)[1:-1]}, whether they count "
            "tokens or characters."
        )
    ways = [counting.TO_LAST_TOKEN]
    if "subjstart" not in by_name:
        ways.append(counting.PAST_LAST_TOKEN)
    if not {"subjstart", "token"} <= by_name.keys() or by_name.keys() & set(TEXT["text"]):
        ways.append(counting.CHARACTERS)
    return counting.among_tokens(text, offsets, tokens, ways)
