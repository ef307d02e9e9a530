"""A command's inputs, from its arguments or standard input. An argument may name a file."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from gtree.io.formats import (
    FORMATS,
    Input,
    InputStream,
    Reading,
    as_stream,
    format_of_pipeline,
    format_of_whole_files,
    recognized,
)
from gtree.io.text.lines import line_inputs
from gtree.support.files import File, InputError, stream_lines
from gtree.support.progress import note

_OTHER_SUFFIXES = ".txt", ".gz", ".zip", ".bz2", ".xz", ".pdf", ".docx", ".pkl", ".pt"
_PATH = re.compile(r"(\.{1,2}|~|[A-Za-z]:)?[/\\][\w.-]+([/\\][\w.-]*)*|([\w.-]{2,}[/\\])+")
_MOST_WORDS = 3
"""A longer argument that ends like a file's name is a sentence about a file."""


def names_a_file(argument: str) -> bool:
    """Whether an argument is meant as a file, so that a mistyped name is not taken for a text."""
    suffix, words = os.path.splitext(argument)[1].lower(), len(argument.split())
    if not argument.strip("./") or "://" in argument or "\n" in argument:
        return False
    if os.path.exists(argument):
        return bool(suffix) or os.sep in argument or _is_folder_of_inputs(Path(argument))
    endings = [known for entry in FORMATS.values() for known in entry.word_endings]
    suffixes = [s for entry in FORMATS.values() for s in entry.suffixes if s not in endings]
    if suffix in endings and words == 1 and re.fullmatch(r"[\w./\\-]{2,}\.[a-z]+", argument):
        return True
    if suffix in (*suffixes, *_OTHER_SUFFIXES):
        return words <= _MOST_WORDS or os.path.isdir(os.path.dirname(argument))
    if words != 1 or len(argument) < 3:
        return False
    is_mistyped = any(sorted(suffix) == sorted(known) for known in suffixes)
    is_mistyped |= bool(get_close_matches(suffix, suffixes, cutoff=0.85))
    is_path = _PATH.fullmatch(argument)
    return bool(is_mistyped or is_path or os.path.isdir(os.path.dirname(argument)))


def _is_folder_of_inputs(path: Path) -> bool:
    return path.is_dir() and bool(format_of_whole_files(path) or recognized(path))


def input_file(texts: Sequence[str]) -> Path | None:
    """The file that the arguments name, if any."""
    named = [text for text in texts if names_a_file(text)]
    if len(texts) == 1 and named and not os.path.exists(named[0]):
        raise ValueError(
            f"{named[0]}: cannot be read: there is no such file. If it is a text, give it on "
            "standard input."
        )
    if len(texts) == 1 and named:
        return Path(named[0])
    if any(map(os.path.exists, named)) or (named and len(named) == len(texts)):
        raise ValueError(f"{named[0]} is a file's name. Give either one file or texts.")
    return None


def from_arguments(texts: Sequence[str], width: int) -> InputStream:
    """Take the arguments as inputs: one by one, or two by two for a model of pairs."""
    if len(texts) % width:
        raise ValueError(f"This model takes {width} texts for each input, got {len(texts)}.")
    for text in texts:
        _note_if_doubtful(text)
    values = texts if width == 1 else zip(*[iter(texts)] * width, strict=True)
    return InputStream(Input(None, value) for value in values)


def from_standard_input(
    width: int, encoding: str, task: str = "", pipeline: str = ""
) -> InputStream:
    """Take each line as an input, unless the pipeline's format has longer ones.

    The two texts of a pair are separated by a tab.
    """
    if sys.stdin.isatty():
        end = "Ctrl-Z" if os.name == "nt" else "Ctrl-D"
        print(f"Type one input on each line; {end} ends.", file=sys.stderr)
    name, faults = File("standard input", encoding), list[InputError]()

    def lines() -> Iterator[tuple[int, str]]:
        with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            yield from stream_lines(stream, name, faults)

    entry = format_of_pipeline(pipeline)
    if entry and (inputs := entry.piped(name, lines(), Reading(task, pipeline, faults=faults))):
        return as_stream(name, inputs, faults)
    return InputStream(line_inputs(name, lines(), faults, width), name)


def _note_if_doubtful(text: str) -> None:
    """Warn if an argument that is read as a text might have been meant as a file."""
    if text.strip("./") and os.path.exists(text):
        note(f"{text!r} is read as a text. For the file of that name, write ./{text}.")
    elif re.fullmatch(r"[\w.-]+(/[\w.-]+)+", text) and not text[0].isdigit():
        note(f"{text!r} is read as a text, since there is no such file.")
