"""Clauses as answers, and their scores."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.io.offsets import word_offsets
from gtree.tasks.base import as_text
from gtree.tasks.clauses.phrases import Phrases
from gtree.tasks.clauses.rule import ROLES, Clause, find_clauses


def clauses_by_rule(given: Any, parse: Data) -> dict[str, Any]:
    return as_answer(given, parse, find_clauses(parse))


def as_answer(given: Any, parse: Data, clauses: Iterable[Clause]) -> dict[str, Any]:
    """``given`` is the input, and ``parse`` its tree or forest."""
    text, phrases, answers = as_text(given), Phrases(parse), []
    is_placed = isinstance(given, str) and "offsets" in parse
    offsets = parse.offsets.tolist() if is_placed else word_offsets(text, parse.words)
    for clause in clauses:
        answer: dict[str, Any] = dict.fromkeys(ROLES)
        for role, head, span in zip(ROLES, clause, phrases.of(clause), strict=True):
            if span is not None:
                start, end = offsets[span[0]][0], offsets[span[1] - 1][1]
                answer[role] = {"text": text[start:end], "start": start, "end": end}
                answer[role] |= {"word": parse.words[head], "token": head}
        answers.append(answer)
    return {"text": text, "clauses": answers}


def clause_lines(answer: Mapping[str, Any]) -> list[list[str]]:
    """The text, and then a line of cells for each clause."""
    parts = (
        [f"{role}: {own['text']}" for role, own in clause.items() if own]
        for clause in answer["clauses"]
    )
    return [[answer["text"]], *(["", *cells] for cells in parts)]


def clause_scores(
    gold: Sequence[Mapping[str, Any]], predicted: Sequence[Mapping[str, Any]]
) -> dict[str, float]:
    """Precision, recall and F1 of the answers of ``clauses`` for the same texts.

    A clause is right if all five roles have the right head word, or rightly none. For
    ``phrase_f1``, they must have the right characters.
    """
    counts = Counter[str]()
    for pair in zip(gold, predicted, strict=True):
        for name, keys in (("heads", ["token"]), ("phrases", ["start", "end"])):
            truth, found = (
                Counter(
                    tuple(own and tuple(own[key] for key in keys) for own in clause.values())
                    for clause in answer["clauses"]
                )
                for answer in pair
            )
            counts[name] += (truth & found).total()
        counts.update(gold=truth.total(), found=found.total())
    sizes = counts["gold"], counts["found"]
    by_phrase = from_counts(counts["phrases"], *sizes)["f1"]
    return from_counts(counts["heads"], *sizes) | {"phrase_f1": by_phrase}


def from_counts(right: int, gold: int, found: int) -> dict[str, float]:
    return {
        "precision": right / found if found else float(not gold),
        "recall": right / gold if gold else float(not found),
        "f1": 2 * right / (gold + found) if gold + found else 1.0,
    }
