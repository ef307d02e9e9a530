"""The solver: its symbols, its loss, its answers and its scores."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_batch

from gtree import expressions, nn
from gtree.encoders.base import SCORING_BATCH
from gtree.encoders.options import PretrainedOptions
from gtree.encoders.words import WordEncoder
from gtree.expressions import OPERATORS, format_value
from gtree.expressions.notation import check_operand
from gtree.expressions.numbers import literal_value
from gtree.graph import TreeLoader, make_graph
from gtree.io.tables.examples import note_language
from gtree.io.tables.problems import PROBLEM, agree
from gtree.support.chunks import chunks
from gtree.support.options import Options, one_of, option, up_to
from gtree.support.progress import note
from gtree.tasks.base import DeferredLoss, Outputs, Task
from gtree.tasks.explanation import Explanation
from gtree.tasks.solve.answers import answer_for, best_equations, cells_of
from gtree.tasks.solve.encoder import FEATURE_VALUES, FEATURES, ProblemReader
from gtree.tasks.solve.problems import constants_in, parse_problems, template, with_twos
from gtree.tasks.solve.scoring import (
    choose,
    confidence_in,
    groups_of,
    is_tree,
    kind_of_number,
    summarise,
    value_of,
    with_prior,
)
from gtree.tasks.solve.trace import stack_trace
from gtree.tasks.types import Answer

DECODERS: dict[str, Callable[..., nn.Decoder]] = {
    "subtree": partial(nn.TreeDecoder, compose=True),
    "tree": nn.TreeDecoder,
    "no-parent": partial(nn.TreeDecoder, parent=False),
    "no-sibling": partial(nn.TreeDecoder, sibling=False),
    "sequence": nn.SequenceDecoder,
    "stack": nn.StackMachine,
}

MAX_NODES = 63
"""The most operators and operands of an equation that the solver learns or writes."""

MAX_EQUATIONS = 100
"""The most equations that one answer may list."""

_PART = 20_000


class SolveOptions(Options):
    decoder: str = option(
        "subtree",
        "How the equation is written. subtree: the most accurate tree decoder. tree: that of Liu "
        "et al. no-parent, no-sibling: tree without that input. sequence: symbol by symbol. "
        "stack: by a stack machine.",
        one_of(tuple(DECODERS)),
    )
    beam: int = option(4, "Width of the beam search; 1 is greedy.", up_to(100))
    extra_constants: str = option(
        "2",
        "Numbers that an equation may use although its text lacks them, separated by commas. "
        "1, and the constants that training equations often use, are always allowed.",
    )
    answer_prior: bool = option(
        False,
        "Prefer equations whose value is of a kind that training answers often have: a whole "
        "number, a short decimal or another fraction. This suits textbook problems.",
    )


_DEFAULTS = {"hidden": 256, "word_size": 128, "batch_size": 16, "optimizer": "adam", "lr": 0.002}
_DEFAULTS |= {"weight_decay": 1e-5, "average": 0.997, "word_dropout": 0.03, "input_dropout": 0.0}
_DEFAULTS |= {"dropout": 0.3, "min_count": 4, "beam": 5, "clip": 5.0}
_DEFAULTS |= {"epochs": 24, "steady_epochs": 14, "lr_decay": 0.8}


class Solver(Task):
    """Solves math word problems: the task ``solve``.

    It reads a problem, and writes an expression tree over the problem's numbers and some constants.

    Args:
        encoder: Gives the word vectors.
        **head: The settings ``decoder``, ``beam``, ``extra_constants`` and ``answer_prior``, and
            the result of :meth:`estimate`. If 2 is an extra constant, targets such as ``a + a`` are
            learned as ``a * 2``.
    """

    name = "solve"
    selection = "answer_accuracy"
    inputs = PROBLEM
    options = SolveOptions
    defaults = _DEFAULTS
    encoder_type = WordEncoder
    encoder_options = (PretrainedOptions,)
    encoder: WordEncoder

    def __init__(self, encoder: WordEncoder, **head: Any) -> None:
        if not head.get("answer_prior"):  # The kinds of answers then play no part.
            head = {key: head[key] for key in head if key not in ("answer_prior", "kinds")}
        extra = head.pop("extra_constants", "").replace(",", " ").split()
        values = (format_value(literal_value(check_operand(number))) for number in extra)
        head["constants"] = sorted({*head["constants"], *values}) if extra else head["constants"]
        super().__init__(encoder, **head | ({"twos": True} if "2" in extra else {}))
        config, kind = encoder.config, head["decoder"]
        if config.hidden % 2:
            raise ValueError(f"hidden must be even, as it has two directions; got {config.hidden}.")
        self.fixed = [*OPERATORS, *head["constants"]]
        self._letters = {letter: i for i, letter in enumerate(head["letters"])}
        relations = encoder.words.vocabulary.num_relations if kind == "subtree" else None
        self.reader = ProblemReader(
            encoder.out_channels, config.hidden, config.dropout, len(self._letters), relations
        )
        arities = [2] * len(OPERATORS) + [0] * len(head["constants"])
        self.decoder = DECODERS[kind](config.hidden, arities, dropout=config.dropout)

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        for given in chunks(examples, _PART):
            texts = list(map(_checked_text, given))
            note_language("the text", texts, pipeline)
            parses = parse_problems(texts, pipeline, processes, cache=True)
            for problem, data in zip(given, parses, strict=True):
                data.template, data.answer = (
                    template(problem.equation, data.literals),
                    problem.answer,
                )
                yield data.update({"source": problem.get("source", repr(problem.text[:30]))})

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
        """Collect what the solver needs to know of the training problems.

        Returns:
            ``constants``, which are 1 and each value that five equations use (fewer, below 1,000
                problems); ``letters``, the common non-ASCII characters; ``size``, the length of the
                longest equation; ``negative``, whether over 1% of the answers are negative; and
                ``kinds``, the numbers of whole, decimal and other answers.
        """
        used: Counter[str] = Counter()
        letters: Counter[str] = Counter()
        kinds: Counter[str] = Counter()
        count = size = negative = 0
        for data in training:
            used.update(set(constants_in(data.template)))
            letters.update(letter for letter in data.text if not letter.isascii())
            kinds[kind_of_number(data.answer)] += 1
            size = max(size, len(data.template))
            count, negative = count + 1, negative + data.answer.startswith("-")
        common = {value for value, seen in used.items() if seen >= min(5, count // 200)}
        return {
            "constants": sorted(common | {"1"}),
            "letters": "".join(sorted(letter for letter, seen in letters.items() if seen >= 5)),
            "size": min(max(size, 3), MAX_NODES),
            "negative": negative > count / 100,
            "kinds": dict(sorted(kinds.items())),
        }

    def encode(self, data: Data) -> Data:
        values = list(map(literal_value, data.literals))
        letters = [[self._letters[c] for c in word if c in self._letters] for word in data.words]
        features = [
            [kind, place, sum(other > value for other in values), _magnitude(value)]
            for place, (kind, value) in enumerate(zip(data.kinds, values, strict=True))
        ]
        known, same = self.encoder.words.vocabulary.relation_ids, self._constant_values() + values
        encoded = Data(
            num_nodes=data.num_nodes,
            edge_index=data.edge_index,
            relation_id=_longs([known.get(relation, 0) for relation in data.relations]),
            places=_longs(data.places),
            letters=_longs([letter for word in letters for letter in word]),
            num_letters=_longs(list(map(len, letters))),
            features=_longs(features).view(-1, FEATURES).clamp(max=FEATURE_VALUES - 1),
            alike=_longs([len(OPERATORS) + same.index(value) for value in values]),
            num_numbers=torch.tensor(len(values)),
            literals=data.literals,
        ).update(self.encoder.read_words(data))
        if "template" in data:
            twos = self.head.get("twos")
            wanted = with_twos(data.template, data.literals) if twos else data.template
            encoded.target = _longs(self._target(wanted, len(values)))
            encoded.target_size = torch.tensor(len(encoded.target))
            encoded.groups, encoded.answer = _longs([groups_of(data)]), data.answer
        return encoded

    def encode_all(self, prepared: Iterable[Data]) -> Iterator[Data]:
        return self.encoder.precompute(self._noting(prepared, training=False))

    def encode_training(self, prepared: Iterable[Data]) -> Iterator[Data]:
        return self.encoder.precompute(self._noting(prepared, training=True))

    def forward(self, batch: Batch) -> Outputs:
        context, count = self._context(batch), batch.num_graphs
        if "target" not in batch:
            return self._search(context, batch)
        owner = torch.repeat_interleave(batch.target_size)
        targets = to_dense_batch(batch.target, owner, -1, MAX_NODES, count)[0]
        alike = torch.arange(len(self.decoder.arity(context)), device=owner.device).repeat(count, 1)
        alike[:, len(self.fixed) :][context.allowed[:, len(self.fixed) :]] = batch.alike
        loss = partial(self._loss, context, targets, alike)
        if self.training:
            return {"loss": loss()}
        best = self._search(context, batch)
        predicted = best["symbols"]
        written = list(map(self._tokens, predicted.tolist(), batch.literals))
        predicted, targets = (
            alike.gather(1, t.clamp(min=0)).where(t >= 0, -1) for t in (predicted, targets)
        )
        right = [
            agree(value_of(tokens), answer)
            for tokens, answer in zip(written, batch.answer, strict=True)
        ]
        outputs = {
            "answer": torch.tensor(right),
            "equation": (predicted == targets).all(1),
            "invalid": torch.tensor([not is_tree(tokens) for tokens in written]),
            "expressible": batch.target_size > 0,
            "groups": batch.groups,
            "confidence": best["confidence"],
        }
        return DeferredLoss(outputs, loss)

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        return summarise(outputs)

    def predict(  # type: ignore[override]
        self, inputs: str | Iterable[str], *, trace: bool = False, best: int = 0
    ) -> list[Answer]:
        """Solve raw problems.

        Args:
            inputs: A text or a list of them.
            trace: Add ``steps``, the decoder's stack after each symbol.
            best: Add this many ``equations``, the likeliest first. Each has its ``probability``,
                and in ``work`` the value of each step.

        Returns:
            For each problem, its ``text``; the ``equation`` and its ``prefix`` form; and the value,
                as a float in ``answer`` and as a string in ``exact``. All four are ``None`` for a
                text without words, and the last two for an equation without a value. ``numbers``
                lists the numbers that were found in the text. ``confidence`` is the summed
                probability of the beam's equations that have this value.
        """
        if not 0 <= best <= MAX_EQUATIONS:
            raise ValueError(f"best must be from 0 to {MAX_EQUATIONS}, got {best}.")
        texts = [inputs] if isinstance(inputs, str) else list(inputs)
        parses = parse_problems(texts, self.encoder.config.pipeline)
        note_language("the text", texts, self.encoder.config.pipeline)
        encoded = [self.encode(data) for data in parses if data.num_nodes]
        searched, answers = self._beams(encoded, best), []
        for data in parses:
            symbols, confidence, beam = next(searched) if data.num_nodes else ([], None, [])
            prefix = self._tokens(symbols, data.literals)
            answer = answer_for(data, prefix) | {"confidence": confidence}
            if best:
                trees = (
                    (self._tokens(tree.symbols, data.literals), tree.log_prob) for tree in beam
                )
                answer["equations"] = best_equations(
                    trees, best, prefix if "kinds" in self.head else ()
                )
            if trace:
                answer["steps"] = stack_trace(prefix, postfix=self.head["decoder"] == "stack")
            answers.append(answer)
        return answers

    def describe(self, answer: Answer) -> list[str]:
        return cells_of(answer)

    def explain(self, given: Any) -> Explanation:
        (answer,) = self.predict([given])
        if answer["prefix"] is None:
            return Explanation(make_graph([], []))
        tree = expressions.parse(answer["prefix"], "prefix")
        return Explanation(tree, caption=self.describe(answer)[0])

    def _context(self, batch: Batch) -> Any:
        context = self.reader(self.encoder(batch), batch)
        return context._replace(allowed=pad(context.allowed, (len(self.fixed), 0), value=True))

    def _loss(self, context: nn.Context, targets: Tensor, alike: Tensor) -> Tensor:
        """The mean over the problems whose equations the decoder can write; 0 if there are none."""
        rows = (targets[:, 0] >= 0).nonzero().flatten()
        if not len(rows):
            return context.states[rows].sum()
        if len(rows) < len(targets):
            context = nn.Context._make(None if part is None else part[rows] for part in context)
        return self.decoder.loss(context, targets[rows], alike[rows]).mean()

    def _search(self, context: nn.Context, batch: Batch) -> Outputs:
        beams = self.decoder.search(context, self.head["beam"], self.head["size"])
        rows, confidences = [], []
        for beam, literals in zip(beams, batch.literals, strict=True):
            trees = self._with_prior(beam, beam, literals)
            values = [value_of(self._tokens(tree.symbols, literals)) for tree in trees]
            best = choose(trees, values, negative=self.head["negative"])
            rows.append(best.symbols + [-1] * (MAX_NODES - len(best.symbols)))
            confidences.append(confidence_in(best, trees, values))
        return {"symbols": batch.ptr.new_tensor(rows), "confidence": torch.tensor(confidences)}

    def _beams(self, encoded: list[Data], best: int) -> Iterator[Any]:
        """Each problem's symbols and confidence; and for ``best``, the trees of a wider search."""
        for batch in TreeLoader(encoded, SCORING_BATCH):
            with self.inference():
                context = self._context(batch.to(next(self.parameters()).device))
                chosen = self._search(context, batch)
                beams: list[list[nn.Decoded]] = [[]] * batch.num_graphs
                if best:  # A value that occurs twice in a text gives the same equation twice.
                    width = max(2 * best, self.head["beam"])
                    beams = self.decoder.search(context, width, self.head["size"])
                if best and "kinds" in self.head:
                    narrow = self.decoder.search(context, self.head["beam"], self.head["size"])
                    beams = list(map(self._with_prior, beams, narrow, batch.literals))
            yield from zip(
                chosen["symbols"].tolist(), chosen["confidence"].tolist(), beams, strict=True
            )

    def _with_prior(
        self, trees: list[nn.Decoded], beam: list[nn.Decoded], literals: list[str]
    ) -> list[nn.Decoded]:
        def value(tree: nn.Decoded) -> Any:
            return value_of(self._tokens(tree.symbols, literals))

        in_beam = {tuple(tree.symbols) for tree in beam}  # A wider search may have lost some.
        trees = beam + [tree for tree in trees if tuple(tree.symbols) not in in_beam]
        return with_prior(trees, beam, value, self.head.get("kinds"))

    def _tokens(self, symbols: list[int], literals: list[str]) -> list[str]:
        names = self.fixed + literals
        return [names[symbol] for symbol in symbols if symbol >= 0]

    def _constant_values(self) -> list[Any]:
        return list(map(literal_value, self.head["constants"]))

    def _target(self, tokens: list[int | str], numbers: int) -> list[int]:
        """Return the symbol ids of an equation, or nothing if the decoder cannot write it."""
        ids: dict[int | str, int] = {s: i for i, s in enumerate([*self.fixed, *range(numbers)])}
        fits = len(tokens) <= self.head["size"] and all(token in ids for token in tokens)
        return [ids[token] for token in tokens] if fits else []

    def _noting(self, prepared: Iterable[Data], *, training: bool) -> Iterator[Data]:
        """Encode problems, and report those with an unwritable equation. Training skips them."""
        unwritable, count = [], 0
        for data in prepared:
            encoded, count = self.encode(data), count + 1
            if not len(encoded.target):
                unwritable.append(data.source)
            if len(encoded.target) or not training:
                yield encoded
        if training and len(unwritable) == count:
            raise ValueError("No training equation can be written with its text's numbers.")
        if unwritable:
            shown = unwritable[:20] if training else unwritable
            listed = ", ".join(shown) + (" and others" if len(shown) < len(unwritable) else "")
            fate = "are not trained on" if training else "are scored all the same"
            note(
                f"the decoder cannot write the equations of {len(unwritable):,} problems, "
                f"which {fate}: {listed}."
            )


def _checked_text(problem: Data) -> str:
    if not all(isinstance(getattr(problem, k, None), str) for k in ("text", "equation", "answer")):
        raise ValueError(
            "An example needs a text, an equation and an answer, all as strings. "
            "gtree.io.tables.problems.make_problem builds one."
        )
    return problem.text


def _magnitude(value: Any) -> int:
    """Below 0, 0, below 1, 1, and then each power of ten."""
    if value <= 1:
        return (value >= 0) + (value > 0) + (value == 1)
    return 4 + int(math.log10(min(value, 10**4)))


def _longs(values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.long)
