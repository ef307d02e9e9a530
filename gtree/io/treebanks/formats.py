"""CoNLL-U and brackets, as entries of the table of formats."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from torch_geometric.data import Data

from gtree.graph.spans import upward_edges
from gtree.io.code.notations import NOTATIONS
from gtree.io.formats import FORMATS, Format, Numbered, Reading, has_data_suffix
from gtree.io.tables.examples import LABEL, SCORE
from gtree.io.targets import with_targets
from gtree.io.treebanks.bracket_layout import BLANKS, COMMENT_MARKS
from gtree.io.treebanks.brackets import numbered_trees, salvaged_trees
from gtree.io.treebanks.conllu import comments, has_heads, numbered_sentences
from gtree.support.files import PathLike, as_file, first_lines
from gtree.support.progress import note
from gtree.transforms import SimplifyTreebank

_Trees = Iterator[tuple[int, Data]]

_TREE_START = re.compile(
    r"""\([^\s()]*+(\s*\(.*\))?$            # (ROOT    (S (NP ...))
    |\([0-9]+\s+(\(|[^\s()]+\)$)            # (3 (2 ...    (3 word)
    |(\(\s*+[^\s()]*+\s*+){2,}+$            # ( (S
    """,
    re.VERBOSE,
)
_NESTED = re.compile(r"\([^()]*+\(\s*+[^\s()]++\s++[^\s()]")
_TEXT_AFTER_BRACKET = re.compile(r"(?<!\\)\)\s*+[^\s()]")
_CONLLU_COMMENT = re.compile(r"# *(sent_id|newdoc|text *=|global\.)")
_CONLLU_START = re.compile(
    r"""(1|1-[0-9]+|0\.1)(\t[^\t]+){6,}+$   # A first word, with CoreNLP's seven columns or more.
    |1(\s+\S+){5}\s+[0-9]+\s+\S+\s+\S+\s+_$ # Spaces in place of tabs, which the reader will name.
    |-DOCSTART-
    """,
    re.VERBOSE,
)
_MARKUP_TAGS = {"-NONE-", "-DFL-", "CODE", "ID", "METADATA"}
_MARKUP_WORD = re.compile(r"\*([^*]+\*)?-[0-9]+|\*[^*]+\*|</?[^\W\d][^<>]*>")
"""Traces such as ``*T*-1``, ``*-2`` and ``*pro*``, and tags such as ``<p>``."""


class ConlluFiles(Format):
    """Dependency treebanks. A sentence's label or score stands in a comment."""

    holds = "CoNLL-U"
    suffixes = (".conllu", ".conll", ".conllx", ".conllup", ".cupt")
    tasks = ("classify", "regress", "tag", "depend", "slots")
    assumed = True

    def recognizes(self, path: PathLike) -> bool:
        above, start = _start(path)
        if start and start[0].startswith("("):
            return False
        has_its_start = any(map(_CONLLU_COMMENT.match, above)) or any(
            map(_CONLLU_START.match, start)
        )
        return has_its_start or super().recognizes(path)

    def guess_task(self, path: PathLike) -> str:
        for _, data in numbered_sentences(path, [], headless=True):
            is_scored = _target(path, data, "score") is not None
            return "classify" if _target(path, data, "label") else "regress" if is_scored else "tag"
        return "tag"

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        sentences = numbered_sentences(path, reading.faults, headless=reading.task == "tag")
        if reading.task not in ("classify", "regress"):
            return sentences
        return with_targets(path, _commented(path, sentences, reading), reading)

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[int, Any]]:
        for line, data in numbered_sentences(path, reading.faults, headless=True):
            # A parser writes the sentence back with its comments and other columns.
            yield line, data if has_heads(data) or reading.task == "depend" else data.words

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        return _with_notes(path, self.examples(path, reading))


class BracketFiles(Format):
    """Phrase trees as in the Penn Treebank. A tree's label or score is that of its top bracket."""

    holds = "trees in brackets"
    suffixes = (".ptb", ".mrg", ".tree", ".trees")
    tasks = ("classify", "regress", "tag", "parse", "greedy", "bracket")
    assumed = True

    def recognizes(self, path: PathLike) -> bool:
        if not (start := _start(path)[1]):
            return super().recognizes(path)
        only_brackets = all(t[0] in "()" and not _TEXT_AFTER_BRACKET.search(t) for t in start)
        return bool(
            _TREE_START.match(start[0]) or (only_brackets and _NESTED.search(" ".join(start)))
        )

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task not in ("classify", "regress", "tag"):
            return _worded(path, _trees(path, reading))
        trees = _worded(path, _simplified(_trees(path, reading)))
        if reading.task == "tag":
            return trees
        topped = _with_top_labels(path, trees, reading)
        if reading.task == "regress":
            return with_targets(path, topped, reading)
        return _labelled(path, topped, reading)

    def inputs(self, path: PathLike, reading: Reading) -> Iterable[tuple[Any, ...]]:
        if reading.pipeline in NOTATIONS:  # The lines only look like phrase trees.
            return FORMATS["lines"].inputs(path, reading)
        return _simplified(_trees(path, reading)) if reading.task else _trees(path, reading)

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        return _with_notes(path, _trees(path, reading))


def _start(path: PathLike) -> tuple[list[str], list[str]]:
    """The comments at the top of a file whose suffix says nothing, and the first other lines."""
    above, start = list[str](), list[str]()
    lines = () if has_data_suffix(path) else first_lines(path, 1000)
    for line in filter(None, (line.strip(BLANKS) for _, line in lines)):
        (above if line.startswith(COMMENT_MARKS) else start).append(line)
        if start and (not start[0].startswith("(") or len(start) == 10):
            break
    return above, start


def _target_names(path: PathLike, key: str) -> Iterable[str]:
    return as_file(path).columns.get(key, {**LABEL, **SCORE}[key])


def _target(path: PathLike, data: Data, key: str) -> str | None:
    found = comments(data)
    return next(filter(None, (found.get(name.lower()) for name in _target_names(path, key))), None)


def _commented(
    path: PathLike, sentences: _Trees, reading: Reading
) -> Iterator[tuple[int, Data, str]]:
    key = "score" if reading.task == "regress" else "label"
    for line, data in sentences:
        if (cell := _target(path, data, key)) is None:
            name, *_ = _target_names(path, key)
            reading.refuse(path, line, f"the sentence has no '# {name} = ...' comment.")
        else:
            yield line, data, cell


def _trees(path: PathLike, reading: Reading) -> _Trees:
    return numbered_trees(path) if reading.faults is None else salvaged_trees(path, reading.faults)


def _simplified(trees: _Trees) -> _Trees:
    """The trees without traces or an outer ``ROOT`` bracket."""
    simplify = SimplifyTreebank(function_tags=True)
    return ((line, simplify(data)) for line, data in trees)


def _worded(path: PathLike, trees: _Trees) -> _Trees:
    empty = []
    for line, data in trees:
        if any(word and tag != "-NONE-" for word, tag in zip(data.words, data.tags, strict=True)):
            yield line, data
        else:
            empty.append(line)
    if empty:
        note(f"trees of only traces are left out: {len(empty):,}, from {path}:{empty[0]} on.")


def _with_top_labels(
    path: PathLike, trees: _Trees, reading: Reading
) -> Iterator[tuple[int, Data, str]]:
    for line, data in trees:
        if data.tags[-1]:
            yield line, data, data.tags[-1]
        else:
            reading.refuse(path, line, "a tree needs a label and a word, as in (good (fine soup)).")


def _labelled(path: PathLike, trees: Iterable[tuple[int, Data, str]], reading: Reading) -> _Trees:
    """Trees of class numbers keep ``y`` and ``node_y``. Others get their labels as strings."""
    numbered = None
    for line, data, label in trees:
        numbered = "y" in data if numbered is None else numbered
        if numbered and "y" not in data:
            cause = "the trees above have class numbers for labels, and this one has other labels."
            reading.refuse(path, line, cause)
            continue
        if not numbered:
            del data.y, data.node_y
            data.label, data.node_labels = label, list(data.tags)
        yield line, data


def _with_notes(path: PathLike, numbered: Numbered) -> Numbered:
    lines: dict[str, list[int | None]] = {}
    for line, tree in numbered:
        if _is_markup(tree):
            lines.setdefault("trees that hold only traces or markup", []).append(line)
        if not has_heads(tree):
            lines.setdefault("sentences without heads, which only tag takes", []).append(line)
        yield line, tree
    for what, numbers in lines.items():
        note(f"{what}: {len(numbers):,}, from {path}:{numbers[0]} on.")


def _is_markup(tree: Data) -> bool:
    marked = [tag in _MARKUP_TAGS for tag in tree.tags]
    if any(mark and not word for mark, word in zip(marked, tree.words, strict=True)):
        for child, parent in reversed(upward_edges(tree)):
            marked[child] |= marked[parent]
    pairs = zip(marked, tree.words, strict=True)
    return all(mark or not word or _MARKUP_WORD.fullmatch(word) for mark, word in pairs)
