"""Clauses as answers, and their scores."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.io.text.offsets import word_offsets
from gtree.tasks.base import as_text
from gtree.tasks.clauses.phrases import Phrases, Span
from gtree.tasks.clauses.rule import ROLES, Clause, Rule
from gtree.tasks.clauses.tree import Tree
from gtree.tasks.metrics import precision_recall_f1
from gtree.tasks.types import Answer, Text


def clauses_by_rule(given: Text, parse: Data) -> Answer:
    """Find the clauses of a parsed text by rule, with each role as a whole phrase.

    Args:
        given: The text, its words, or its graph. The phrases' offsets refer to this text.
        parse: Its dependency tree or forest, with the labels of UD or of spaCy's English.

    Returns:
        ``text`` and ``clauses``, as :meth:`gtree.tasks.Slots.clauses` describes them.

    Example::

        text = "The guard did not open the door."
        answer = gtree.tasks.clauses.clauses_by_rule(text, gtree.from_text(text)[0])
        print(answer["clauses"][0]["object"]["text"])  # the door
    """
    return as_answer(given, parse)


def as_answer(given: Text, parse: Data, clauses: Iterable[Clause] | None = None) -> Answer:
    """Expand the head words of ``clauses``, by default the rule's, to phrases of ``given``."""
    text, tree = as_text(given), Tree(parse)
    rule, phrases = Rule(tree), Phrases(tree)
    is_placed = isinstance(given, str) and "offsets" in parse
    offsets = parse.offsets.tolist() if is_placed else word_offsets(text, parse.words)

    def phrase(head: int, span: Span) -> dict[str, Any]:
        start, end = offsets[span[0]][0], offsets[span[1] - 1][1]
        place = {"text": text[start:end], "start": start, "end": end}
        return place | {"word": parse.words[head], "token": head}

    answers = []
    for clause in rule.clauses() if clauses is None else clauses:
        roles = zip(ROLES, clause, phrases.of(clause), strict=True)
        answer: dict[str, Any] = {role: span and phrase(head, span) for role, head, span in roles}
        answer["predicate"]["modifiers"] = [
            phrase(head, phrases.argument(head, clause.predicate))
            | {"preposition": " ".join(parse.words[node] for node in preposition) or None}
            for preposition, head in rule.modifiers(clause)
        ]
        answers.append(answer)
    return {"text": text, "clauses": answers}


def clause_lines(answer: Mapping[str, Any]) -> list[list[str]]:
    """Return the lines to print for an answer, as lists of columns: the text, then each clause."""
    lines = [[answer["text"]]]
    for clause in answer["clauses"]:
        cells = [f"{role}: {phrase['text']}" for role, phrase in clause.items() if phrase]
        for phrase in clause["predicate"]["modifiers"]:
            cells.append(
                " ".join(filter(None, ["modifier:", phrase["preposition"], phrase["text"]]))
            )
        lines.append(["", *cells])
    return lines


def clause_scores(
    gold: Sequence[Mapping[str, Any]], predicted: Sequence[Mapping[str, Any]]
) -> dict[str, float]:
    """Score predicted clauses against gold ones.

    A clause is correct if each of its five roles has the gold head word, or is empty in both. For
    ``phrase_f1``, each role must instead cover the gold characters.

    Args:
        gold: An answer of :func:`clauses_by_rule` or of a model's ``clauses``, for each text.
        predicted: Such an answer for each of the same texts.

    Returns:
        ``precision``, ``recall``, ``f1`` and ``phrase_f1``, as fractions of 1.
    """
    if len(gold) != len(predicted):
        raise ValueError(f"Each gold text needs one answer, got {len(predicted)} for {len(gold)}.")
    counts = Counter[str]()
    for pair in zip(gold, predicted, strict=True):
        for name, keys in (("heads", ["token"]), ("phrases", ["start", "end"])):
            truth, found = (
                Counter(
                    tuple(
                        phrase and tuple(phrase[key] for key in keys) for phrase in clause.values()
                    )
                    for clause in answer["clauses"]
                )
                for answer in pair
            )
            counts[name] += (truth & found).total()
        counts.update(gold=truth.total(), found=found.total())
    sizes = counts["gold"], counts["found"]
    by_phrase = precision_recall_f1(counts["phrases"], *sizes)["f1"]
    return precision_recall_f1(counts["heads"], *sizes) | {"phrase_f1": by_phrase}
