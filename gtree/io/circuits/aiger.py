"""AIGER files, binary or ASCII, up to version 1.9. Each holds one circuit."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from torch_geometric.data import Data

from gtree.graph.levels import CycleError, format_cycle, sort_by_level
from gtree.io.circuits.circuit import Circuit
from gtree.io.class_folders import by_class, each_file, holds_classes, with_suffix
from gtree.io.code.notations import NOTATIONS
from gtree.io.formats import Format, Numbered, Reading
from gtree.support.files import InputError, PathLike, read_lines, suffix_of
from gtree.support.limits import MAX_LINE_CHARACTERS, MAX_NODES

_NUMBERS = re.compile(r"[0-9]{1,18}(\s+[0-9]{1,18})*")
_SYMBOL_OR_COMMENT = re.compile(r"[ilobcjf][0-9]+\s|c$")


class AigerFiles(Format):
    """``regress`` learns how often each gate is 1. For ``classify``, each class has a folder."""

    holds = "circuits in AIGER"
    suffixes = (".aig", ".aag")
    word_endings = suffixes  # They are one letter off ".ai".
    tasks = ("regress", "classify")
    whole_files = True

    def recognizes(self, path: PathLike) -> bool:
        return holds_classes(path, self.suffixes) or super().recognizes(path)

    def guess_task(self, path: PathLike) -> str:
        return "classify" if os.path.isdir(path) else "regress"

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task == "classify":
            return by_class(path, self.suffixes, "AIGER", read_aiger, reading)
        files = with_suffix(path, self.suffixes)
        return each_file(files, lambda file: read_aiger(file, labelled=True), reading)

    def inputs(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task and reading.pipeline in NOTATIONS:
            raise InputError(path, None, "holds a circuit, and this model learned from none.")
        return each_file(with_suffix(path, self.suffixes), read_aiger, reading)


def read_aiger(path: PathLike, *, labelled: bool = False) -> Data:
    """Read an AIGER file, binary or ASCII, as a DAG whose edges follow the signals.

    A node's word is ``input``, ``latch``, ``false``, ``and``, ``not`` or ``output``. A latch is cut
    into a source, ``latch``, and an ``output`` for its next state. Names and comments are not read.

    Args:
        path: The file.
        labelled: Simulate 16,384 random inputs, and give each ``and`` node its share of ones in
            ``node_y``. The share that independent inputs would give is always in ``node_baseline``.

    Example::

        circuit = gtree.read_aiger("datasets/samples/adder.aag", labelled=True)
        print(circuit.words.count("and"))  # 21
    """
    circuit = read_circuit(path)
    try:
        data = circuit.graph(labelled=labelled)
    except ValueError as error:
        raise InputError(path, None, str(error)) from None
    return data.update({"source": os.fspath(path)})


def read_circuit(path: PathLike) -> Circuit:
    """Read an AIGER file. Its first word says whether it is binary."""
    content = _content(path)
    if not content.startswith(b"aig "):
        return _Parser(path, read_lines(path)).circuit(None)
    stream = io.BytesIO(content)
    lines = enumerate((line.decode("latin-1") for line in iter(stream.readline, b"")), 1)
    return _Parser(path, lines).circuit(lambda: _difference(path, stream))


def _content(path: PathLike) -> bytes:
    try:
        with (gzip.open if suffix_of(path) != Path(path).suffix.lower() else open)(path, "rb") as f:
            content = f.read(MAX_LINE_CHARACTERS + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(path, None, f"cannot be read: {cause}.") from None
    if len(content) > MAX_LINE_CHARACTERS:
        raise InputError(path, None, f"an AIGER file may have {MAX_LINE_CHARACTERS:,} bytes.")
    return content


def _difference(path: PathLike, stream: io.BytesIO) -> int:
    """Read a number of a binary gate: seven bits a byte, and the eighth says that more follow."""
    number = 0
    for shift in range(0, 35, 7):
        if not (byte := stream.read(1)):
            break
        number |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return number
    raise InputError(path, None, "the gates of this binary file are cut short or damaged.")


class _Parser:
    def __init__(self, path: PathLike, lines: Iterator[tuple[int, str]]) -> None:
        self.path, self.lines = path, ((n, text.strip()) for n, text in lines if text.strip())
        self.line: int | None = None
        self.sources, self.gates = dict[int, str](), dict[int, tuple[int, int]]()
        self.first_use = dict[int, int | None]()

    def fault(self, cause: str) -> InputError:
        return InputError(self.path, self.line, cause)

    def circuit(self, difference: Callable[[], int] | None) -> Circuit:
        """Read the whole file. For a binary one, ``difference`` reads a gate's next number."""
        inputs, latches, outputs, gates, bad, constraints, justice, fairness = self.header()
        for number in range(1, inputs + 1):
            literal = 2 * number if difference else self.numbers("an input", 1)[0]
            self.sources[self.new_signal(literal)] = "input"
        next_states = []
        for number in range(inputs + 1, inputs + latches + 1):
            given = [2 * number] if difference else []
            given += self.numbers("a latch", 2 - len(given), optional=1)
            self.sources[self.new_signal(given[0])] = "latch"
            next_states.append(self.used(given[1]))
        leaving = self.outputs(outputs + bad + constraints)
        sizes = [self.numbers("the size of a justice property", 1)[0] for _ in range(justice)]
        leaving += self.outputs(sum(sizes) + fairness)
        for number in range(inputs + latches + 1, inputs + latches + gates + 1):
            if difference:
                self.line, literal = None, 2 * number
                first = literal - difference()
                second = first - difference()
            else:
                literal, first, second = self.numbers("a gate", 3)
            self.gates[self.new_signal(literal)] = self.used(first), self.used(second)
        if not difference:
            self.line, text = next(self.lines, (None, "c"))
            if not _SYMBOL_OR_COMMENT.match(text):
                raise self.fault(f"the header announces no more gates, but found {text[:40]!r}.")
        for signal, self.line in self.first_use.items():  # noqa: B020
            if signal and signal not in self.sources and signal not in self.gates:
                raise self.fault(f"no input, latch or gate defines the literal {2 * signal}.")
        return Circuit(self.sources, self.sorted_gates(), leaving + next_states)

    def header(self) -> list[int]:
        self.line, text = next(self.lines, (None, ""))
        counts = text[3:].strip()
        is_aiger = text[:3] in ("aag", "aig") and _NUMBERS.fullmatch(counts)
        if not is_aiger or not 5 <= len(counts.split()) <= 9:
            raise self.fault("an AIGER file starts with 'aag M I L O A' or 'aig M I L O A'.")
        _, *sizes = map(int, counts.split())
        if not 0 < sum(sizes) <= MAX_NODES:
            raise self.fault(f"a circuit has from 1 to {MAX_NODES:,} inputs, gates and outputs.")
        return sizes + [0] * (8 - len(sizes))

    def numbers(self, what: str, count: int, optional: int = 0) -> list[int]:
        self.line, text = next(self.lines, (self.line, ""))
        if not text:
            raise self.fault(f"the file ends here, where its header announces {what}.")
        if not _NUMBERS.fullmatch(text) or not 0 <= len(text.split()) - count <= optional:
            shape = "one whole number" if count == 1 else f"{count} whole numbers"
            raise self.fault(f"expected {what}, as {shape}, but found {text[:40]!r}.")
        return list(map(int, text.split()))

    def outputs(self, count: int) -> list[int]:
        return [self.used(self.numbers("an output", 1)[0]) for _ in range(count)]

    def new_signal(self, literal: int) -> int:
        if literal < 2 or literal % 2:
            raise self.fault(f"an input, latch or gate is an even literal from 2, got {literal}.")
        if literal // 2 in self.sources or literal // 2 in self.gates:
            raise self.fault(f"the literal {literal} is defined twice.")
        return literal // 2

    def used(self, literal: int) -> int:
        self.first_use.setdefault(literal // 2, self.line)
        return literal

    def sorted_gates(self) -> dict[int, tuple[int, int]]:
        """An ASCII file may list a gate before those that it reads."""
        signals = list(self.gates)
        place = {signal: number for number, signal in enumerate(signals)}
        wires = [
            (place[literal // 2], place[signal])
            for signal, pair in self.gates.items()
            for literal in pair
            if literal // 2 in place
        ]
        if all(source < target for source, target in wires):
            return self.gates
        sources, targets = np.array(wires).T
        try:
            order, _ = sort_by_level(sources, targets, len(signals))
        except CycleError as error:
            self.line = self.first_use[signals[error.nodes[0]]]
            cycle = format_cycle([2 * signals[number] for number in error.nodes])
            raise self.fault(f"the gates form a cycle: {cycle}.") from None
        return {signals[number]: self.gates[signals[number]] for number in order}
