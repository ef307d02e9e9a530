"""Which files of a folder are data, and which split each belongs to."""

import re
from dataclasses import replace
from pathlib import Path

from gtree.io.formats import FORMATS, has_data_suffix, recognized
from gtree.support.files import File, PathLike, as_file, suffix_of
from gtree.support.progress import note

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "val", "valid", "validation", "trial"},
    "test": {"test"},
}
_NOT_DATA = re.compile(r"(readme|licen[cs]e)\b|[.~]", re.IGNORECASE)


def files_of(source: PathLike, split: str | None = None) -> list[File]:
    """List a folder's files of one split, or of all, with the encoding and columns of ``source``.

    A single file, or a folder that a format reads as a whole, is returned as the only entry.
    """
    paths = _of_split(Path(source), split) if _holds_files(source) else [Path(source)]
    files = (
        file for path in paths for file in (data_files(path) if _holds_files(path) else [path])
    )
    return [replace(as_file(source), path=file) for file in files]


def holds_split(source: PathLike, split: str) -> bool:
    """Whether this is a folder with a file or subfolder that is named after the split."""
    return _holds_files(source) and bool(_named_after(Path(source), split))


def data_files(folder: Path) -> list[Path]:
    """List a folder's data files in order of name. A note names the entries that are left out."""
    entries = [entry for entry in sorted(folder.iterdir()) if not _NOT_DATA.match(entry.name)]
    files = [e for e in entries if e.is_file() and (has_data_suffix(e) or suffix_of(e) == ".txt")]
    plain = {name for file in files if not _is_packed(file) for name in (file.name, file.stem)}
    files = [file for file in files if not (_is_packed(file) and file.stem in plain)]  # Copies.
    if not files:
        suffixes = set(map(suffix_of, entries))
        others = (kind.holds for kind in FORMATS.values() if suffixes & set(kind.suffixes))
        hint = "".join(f" gtree also reads {holds}." for holds in others)
        raise ValueError(f"The folder {folder} holds no table, CoNLL-U or bracket file.{hint}")
    if left := sorted({entry.name for entry in entries} - {file.name for file in files}):
        more = f" and {len(left) - 5:,} more" if len(left) > 5 else ""
        note(f"in {folder}, these are not read: {', '.join(left[:5])}{more}.")
    return files


def _holds_files(path: PathLike) -> bool:
    return Path(path).is_dir() and recognized(path) is None


def _of_split(folder: Path, split: str | None) -> list[Path]:
    """The entries that are named after the split, or the folder itself if it has no splits."""
    by_split = {name: _named_after(folder, name) for name in (*_SPLIT_WORDS, split) if name}
    matched = [file for files in by_split.values() for file in files]
    if not matched:
        return [folder]
    if twice := [file for file in matched if matched.count(file) > 1]:
        raise ValueError(f"{twice[0]} is named like two splits. Rename it, or name each file.")
    others = [f for f in sorted(folder.glob("[!.~]*")) if has_data_suffix(f) and f not in matched]
    if split is None:
        return matched + others
    if others and split == "train":
        note(
            f"{others[0]} is named like no split (train, dev or test), and such files are not read."
        )
    if not (paths := by_split[split]):
        raise ValueError(f"The folder {folder} has no file with '{split}' in its name.")
    if len({re.sub("[0-9]", "", file.name) for file in paths}) > 1:
        names = ", ".join(file.name for file in paths)
        raise ValueError(f"The folder {folder} has several {split} files: {names}. Name one.")
    return paths


def _named_after(folder: Path, split: str) -> list[Path]:
    def words(file: Path) -> set[str]:
        return set("".join(c if c.isalpha() else " " for c in file.stem.lower()).split())

    visible = (f for f in sorted(folder.iterdir()) if not f.name.startswith((".", "~")))
    return [file for file in visible if words(file) & _SPLIT_WORDS.get(split, {split})]


def _is_packed(file: Path) -> bool:
    return file.suffix.lower() in (".gz", ".parquet")
