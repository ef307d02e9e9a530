"""Propositions as Prolog facts. docs/predinet.md lists the predicates."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gtree.support.progress import printable

_PREDICATES = ("input/2", "object/2", "position/3", "word/2", "cell/3")


def to_prolog(entries: Iterable[Mapping[str, Any]]) -> str:
    """Turn the result of :func:`gtree.propositions` into a Prolog program. Save it as UTF-8.

    Inputs are numbered from 1. Objects are numbered across all inputs, so each has a unique name.

    Args:
        entries: What :func:`gtree.propositions` returned, with one entry for each input.
    """
    return "".join(f"{line}\n" for line in prolog_lines(entries))


def prolog_lines(entries: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """As :func:`to_prolog`, but yield the program line by line."""
    yield ":- encoding(utf8)."
    yield from _declared(_PREDICATES)
    objects = relations = 0
    for number, entry in enumerate(entries, 1):
        most = max((len(fact["values"]) for fact in entry["facts"]), default=0)
        yield from _declared([f"r{i}/3" for i in range(relations, most)])
        yield f"input({number}, {_atom(entry.get('text', ''))})."
        names = {item["name"]: f"ob_{i}" for i, item in enumerate(entry["objects"], objects)}
        objects, relations = objects + len(names), max(relations, most)
        for item in entry["objects"]:
            name = names[item["name"]]
            yield f"object({name}, {number})."
            yield f"position({name}, {', '.join(map(_number, item['position']))})."
            if "word" in item:
                yield f"word({name}, {_atom(item['word'])})."
            else:
                yield f"cell({name}, {item['cell'][0]:d}, {item['cell'][1]:d})."
        for fact in entry["facts"]:
            pair = f"{names[fact['first']]}, {names[fact['second']]}"
            yield from (f"r{i}({_number(x)}, {pair})." for i, x in enumerate(fact["values"]))


def _declared(predicates: Iterable[str]) -> Iterator[str]:
    if listed := ", ".join(predicates):
        yield f":- dynamic {listed}."
        yield f":- discontiguous {listed}."


def _atom(text: str) -> str:
    return "'" + printable(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def _number(value: float) -> str:
    if not math.isfinite(value):
        raise ValueError(f"Prolog has no number {value}.")
    return f"{value:.4f}"
