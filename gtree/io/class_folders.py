"""Formats with one example in each file, such as programs, and a folder for each class."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from torch_geometric.data import Data

from gtree.io.formats import Numbered, Reading, has_data_suffix
from gtree.support.files import File, InputError, PathLike, as_file, report, suffix_of
from gtree.support.progress import note

Read = Callable[[PathLike], Data]

_NOT_OWN_CODE = re.compile(
    r"venv|virtualenv|site-packages|node_modules|__MACOSX|.*\.(egg|dist)-info"
)
_ENVIRONMENT_MARKS = "pyvenv.cfg", "conda-meta"


def holds_classes(folder: PathLike, suffixes: Collection[str]) -> bool:
    """Whether the folder has one subfolder of such files for each class.

    A folder that is divided into splits is not such a folder. Nor is one that directly holds a
    table or treebank, since its programs are more likely scripts than data.
    """
    if not os.path.isdir(folder):
        return False
    entries = [entry for entry in Path(folder).iterdir() if not entry.name.startswith(".")]
    if any(has_data_suffix(entry) or _is_training_split(entry, suffixes) for entry in entries):
        return False
    return any(suffix_of(f) in suffixes and Path(f).parent != Path(folder) for f in visible(folder))


def _is_training_split(entry: Path, suffixes: Collection[str]) -> bool:
    """A folder named ``train`` that directly holds programs is a class of that name."""
    if not {"train", "training"} & set(re.findall("[a-z]+", entry.stem.lower())):
        return False
    inside = (file for file in entry.glob("*") if suffix_of(file) in suffixes)
    return all(file.name == "__init__.py" or has_data_suffix(file) for file in inside)


def by_class(
    folder: PathLike, suffixes: Collection[str], kind: str, read: Read, reading: Reading
) -> Numbered:
    """Yield the example of each file with one of the suffixes, labelled by its class's folder.

    ``kind`` names such files in messages, as in ``"Python"``.
    """
    if not os.path.isdir(folder):
        cause = f"to learn from {kind} files, give a folder with one subfolder for each class."
        raise InputError(folder, None, cause)
    left_out = []
    for file in visible(folder):
        label, *below = Path(file).relative_to(folder).parts
        if below and suffix_of(file) in suffixes:
            for line, data in each_file([file], read, reading):
                yield line, data.update({"label": label})
        else:
            left_out.append(file)
    if left_out:
        note(
            f"only {kind} files in a class's folder are read. That leaves out "
            f"{len(left_out):,}, such as {left_out[0]}."
        )


def each_file(files: Iterable[PathLike], read: Read, reading: Reading) -> Numbered:
    """Yield each file's example, and report the faulty ones."""
    for file in files:
        try:
            yield None, read(file)
        except InputError as error:
            report(error, reading.faults)


def with_suffix(path: PathLike, suffixes: Collection[str]) -> list[PathLike]:
    """List a folder's files with one of the suffixes, at any depth. A file stands for itself."""
    if not os.path.isdir(path):
        return [path]
    return [file for file in visible(path) if suffix_of(file) in suffixes]


def visible(folder: PathLike) -> Iterator[File]:
    """Yield the files at any depth, in order of name, but none that is hidden or installed.

    Links are followed, unless they lead back up. Each file has the encoding of ``folder``.
    """
    encoding = as_file(folder).encoding
    for place, folders, names in os.walk(folder, followlinks=True):
        above = {parent.resolve() for parent in (Path(place), *Path(place).parents)}
        below = [Path(place, n) for n in sorted(folders) if not n.startswith((".", "__pycache__"))]
        installed = list(filter(_is_installed, below))
        for path in installed:
            note(f"{path} is left out, since it holds installed packages or other programs' files.")
        folders[:] = [p.name for p in below if p not in installed and p.resolve() not in above]
        yield from (File(Path(place, n), encoding) for n in sorted(names) if not n.startswith("."))


def _is_installed(folder: Path) -> bool:
    is_environment = any((folder / mark).exists() for mark in _ENVIRONMENT_MARKS)
    has_packages = any(folder.glob("[Ll]ib/site-packages")) or any(
        folder.glob("lib/*/site-packages")
    )
    return is_environment or has_packages or bool(_NOT_OWN_CODE.fullmatch(folder.name))
