"""Inputs for prediction, one on each line of a file or stream."""

from collections.abc import Iterable, Iterator

from gtree.io.formats import Format, Input, Reading
from gtree.support.files import InputError, PathLike, read_lines


class Lines(Format):
    """What a file of inputs is taken for if no other format recognises it."""

    holds = "one input on each line"

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[Input]:
        faults: list[InputError] = []
        return line_inputs(path, read_lines(path, faults), faults, len(reading.columns))


def line_inputs(
    name: PathLike, lines: Iterable[tuple[int, str]], faults: list[InputError], width: int
) -> Iterator[Input]:
    """Yield an input of ``width`` texts, with tabs between them, as soon as its line is read.

    ``faults`` is the list to which ``lines`` reports a line that cannot be read.
    """
    for number, line in lines:
        texts = [line] * width if width == 1 or not line.strip() else line.split("\t")
        if len(texts) != width:
            faults.append(
                InputError(name, number, f"expected {width} texts with a tab between them.")
            )
        yield Input(number, faults.pop() if faults else line if width == 1 else tuple(texts))
