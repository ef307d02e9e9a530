"""Folders of programs, as an entry of the table of formats."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from torch_geometric.data import Data

from gtree.graph.notation import MIXED_CODE, PYTHON
from gtree.io.class_folders import by_class, each_file, holds_classes, with_suffix
from gtree.io.code.languages import LANGUAGES, from_code
from gtree.io.code.python import CodeError
from gtree.io.formats import Format, Numbered, Reading
from gtree.support.files import InputError, PathLike, read_lines, suffix_of
from gtree.support.limits import MAX_LINE_CHARACTERS
from gtree.support.progress import note, quietly

_SUFFIXES = tuple(dict.fromkeys(s for _, suffixes in LANGUAGES.values() for s in suffixes))
_READ = {**LANGUAGES, MIXED_CODE: ("program", _SUFFIXES)}


class CodeFiles(Format):
    """A folder for each class. One file, or any folder, serves as input to a trained model."""

    holds = "programs, in a folder with one subfolder for each class"
    suffixes = _SUFFIXES
    word_endings = tuple(suffix for suffix in _SUFFIXES if suffix != ".py")
    tasks = ("classify",)
    in_folders = False  # Beside a table, such a file is a script.
    whole_files = True
    pipelines = tuple(_READ)

    def recognizes(self, path: PathLike) -> bool:
        return holds_classes(path, self.suffixes) or super().recognizes(path)

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        language = _language_of(path, reading)
        name, suffixes = _READ[language]
        return by_class(path, suffixes, name, partial(read_code, language=language), reading)

    def inputs(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task and reading.pipeline not in _READ:
            name = _READ[_language_of(path, reading)][0]
            raise InputError(path, None, f"holds {name} code, and this model learned from none.")
        language = _language_of(path, reading)
        name, suffixes = _READ[language]
        programs = with_suffix(path, _SUFFIXES)
        files = [file for file in programs if suffix_of(file) in suffixes]
        if not files:
            cause = " This model learned from those alone." if programs and reading.task else ""
            raise InputError(path, None, f"holds no {name} files.{cause}")
        if others := [file for file in programs if suffix_of(file) not in suffixes]:
            note(
                f"only {name} files are read. That leaves out {len(others):,}, such as {others[0]}."
            )
        return each_file(files, partial(read_code, language=language), reading)

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        if os.path.isdir(path):
            return self.examples(path, reading)
        return [(None, read_code(path, _language_of(path, reading)))]


def _language_of(path: PathLike, reading: Reading) -> str:
    """The pipeline's language, or else that of nine files in ten, or else all of them.

    Where Python is the commonest, the rest is taken for its packages' other files.
    """
    if reading.pipeline in _READ:
        return reading.pipeline
    with quietly():
        counts = Counter(map(suffix_of, with_suffix(path, _SUFFIXES)))
    totals = {name: sum(counts[s] for s in suffixes) for name, (_, suffixes) in LANGUAGES.items()}
    best = max(totals, key=totals.__getitem__)
    return best if best == PYTHON or 10 * totals[best] >= 9 * counts.total() else MIXED_CODE


def read_code(path: PathLike, language: str) -> Data:
    """Read a program as a syntax tree. With ``MIXED_CODE``, its suffix tells its language."""
    choices: Sequence[str] = [name for name in LANGUAGES if suffix_of(path) in LANGUAGES[name][1]]
    own = choices[-1] if language == MIXED_CODE else language
    try:
        if os.path.getsize(path) > MAX_LINE_CHARACTERS:
            raise CodeError(f"a program's file may have {MAX_LINE_CHARACTERS:,} bytes.")
        if own == PYTHON:  # Such a file may declare its encoding.
            tree = from_code(Path(path).read_bytes(), own)
        else:
            tree = from_code("\n".join(text for _, text in read_lines(path)), own)
    except CodeError as error:
        raise InputError(path, error.line, error.cause) from None
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.") from None
    return tree.update({"source": os.fspath(path), "notation": language})
