"""Phrase trees in brackets, as in the Penn Treebank and the Stanford Sentiment Treebank.

The reader keeps a stack of its own: nltk's stops at depth 500 and gives no line numbers.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

import torch
from torch_geometric.data import Data

from gtree.graph import NO_LABEL, make_graph, ordered_children, root_mask
from gtree.io.treebanks.bracket_layout import BLANKS, escape, tree_lines, unescape
from gtree.support.files import InputError, PathLike, read_lines, writing
from gtree.support.limits import MAX_DEPTH, MAX_NODES
from gtree.support.progress import note

# Only ASCII white space cuts a word, so a number that holds a no-break space is one leaf.
_PIECE = re.compile(r"[()]|[^()\s]+", re.ASCII)
_SPACE = re.compile(r"\s", re.ASCII)
_BLANK = re.compile(f"[{BLANKS}]+")
_CLASS = re.compile(r"[0-9]{1,9}")


@dataclass
class _Open:
    line: int
    label: str | None = None
    children: list[int] = field(default_factory=list)
    """Token i as i, and phrase j as ~j, since the number of tokens is not yet known."""
    only_word: bool = False
    written: str = ""
    """The bracket's last word with any no-break spaces around it. ``(NN dog)`` keeps those."""


@dataclass
class _Tree:
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    phrases: list[_Open] = field(default_factory=list)
    wrapped: bool = False


def read_brackets(path: PathLike) -> Iterator[Data]:
    """Read phrase trees in Penn Treebank brackets, and yield one graph for each tree.

    ``(NN dog)`` is one node, with ``dog`` in ``words`` and ``NN`` in ``tags``. The words are the
    first nodes, and each phrase comes after its children. An unlabelled bracket around a whole tree
    gives no node, and only sets ``wrapped``. If all labels are whole numbers, as in the Stanford
    Sentiment Treebank, they are also given as ``node_y``, and the root's label as ``y``.

    Args:
        path: The file. A tree may span lines, and a line may hold several trees. In words,
            ``-LRB-``, ``-RSB-`` and the like, and a bracket after a backslash, become plain
            brackets.

    Raises:
        InputError: With the file and line of the first fault.

    Example::

        from pathlib import Path

        Path("tree.ptb").write_text("(S (NN Dogs) (VB bark))")
        (tree,) = gtree.read_brackets("tree.ptb")
        print(tree.words, tree.tags)  # ['Dogs', 'bark', ''] ['NN', 'VB', 'S']
    """
    return (data for _, data in numbered_trees(path))


def numbered_trees(path: PathLike) -> Iterator[tuple[int, Data]]:
    """As :func:`read_brackets`, with the line on which each tree starts."""
    return _trees(path, read_lines(path))


def salvaged_trees(path: PathLike, skipped: list[InputError]) -> Iterator[tuple[int, Data]]:
    """As :func:`numbered_trees`, but a faulty tree adds its error to ``skipped``.

    One stray bracket hides where all later trees begin. So from the first fault on, each line that
    starts with a bracket is taken to start a tree.
    """
    last = 0
    try:
        for last, data in numbered_trees(path):
            yield last, data
        return
    except InputError:
        pass
    start = 0

    def tree_of(line: tuple[int, str]) -> int:
        nonlocal start
        start = line[0] if line[1].startswith("(") else start
        return start

    for _, lines in groupby(islice(read_lines(path), max(last - 1, 0), None), tree_of):
        block = list(lines)
        try:
            yield from ((line, data) for line, data in _trees(path, block) if line > last)
        except InputError as error:
            skipped.append(error)


def _trees(path: PathLike, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Data]]:
    stack: list[_Open] = []
    tree = _Tree()
    for number, line in tree_lines(lines):
        for match in _PIECE.finditer(line.strip(BLANKS)):
            piece = match[0].strip(BLANKS)
            if not piece:
                if stack and not stack[-1].children:
                    stack[-1].written = match[0]
            elif piece == "(":
                if stack and stack[-1].label is None:
                    stack[-1].label = ""
                stack.append(_Open(number))
            elif not stack:
                found = "a ')' that closes nothing" if piece == ")" else f"the text {piece[:40]!r}"
                raise InputError(path, number, f"expected '(' to start a tree, found {found}.")
            elif piece == ")":
                bracket = stack.pop()
                if not bracket.children:
                    # Another kind of space may follow the label, or be the word itself.
                    label, *word = _BLANK.split(bracket.label or "", maxsplit=1)
                    if not label or not (word or bracket.written):
                        raise InputError(path, number, f"'({label})' holds no word.")
                    bracket.label = label
                    _add_word(bracket, tree, word[0] if word else bracket.written)
                node = _close(bracket, tree, outermost=not stack)
                if stack:
                    stack[-1].children.append(node)
                    stack[-1].only_word = False
                else:
                    yield bracket.line, _graph(tree)
                    tree = _Tree()
            elif stack[-1].label is None:
                stack[-1].label = piece
            else:
                _add_word(stack[-1], tree, match[0])
            if len(stack) > MAX_DEPTH or len(tree.words) + len(tree.phrases) > MAX_NODES:
                raise InputError(
                    path,
                    stack[0].line,
                    f"a tree may be {MAX_DEPTH:,} deep and have {MAX_NODES:,} nodes. "
                    "Is a ')' missing?",
                )
    if stack:
        raise InputError(path, stack[0].line, f"the tree that starts here lacks {len(stack)} ')'.")


def write_brackets(graphs: Iterable[Data], path: PathLike) -> None:
    """Write phrase trees in Penn Treebank brackets, one tree on each line.

    Args:
        graphs: Trees whose leaves are exactly the words. The labels are taken from ``tags``.
        path: The file. It is replaced only when all trees have been written.
    """
    unwritten = []
    with writing(path) as file:
        for number, data in enumerate([graphs] if isinstance(graphs, Data) else graphs, 1):
            try:
                file.write(to_brackets(data) + "\n")
            except ValueError as error:
                raise ValueError(f"Graph {number} cannot be written in brackets: {error}") from None
            if not _tags_hold_labels(data):
                unwritten.append(number)
    if unwritten:
        note(
            f"brackets hold only 'tags', so {path} lacks the 'label', 'y' or 'node_y' of "
            f"{len(unwritten):,} graphs, from graph {unwritten[0]} on. Put the labels in 'tags'."
        )


def _tags_hold_labels(data: Data) -> bool:
    top = data.tags[int(root_mask(data.edge_index, data.num_nodes).nonzero())]
    if "node_y" in data:
        labels = torch.as_tensor(data.node_y).tolist()
        return data.tags == ["" if label == NO_LABEL else str(label) for label in labels]
    if "label" in data or "y" not in data:
        return str(data.get("label", top)) == top
    return [top] == [f"{y:g}" for y in torch.as_tensor(data.y).flatten().tolist()]


def _add_word(bracket: _Open, tree: _Tree, written: str) -> None:
    bracket.only_word, bracket.written = not bracket.children, written
    bracket.children.append(len(tree.words))
    tree.words.append(unescape(written.strip(BLANKS)))
    tree.tags.append("")


def _close(bracket: _Open, tree: _Tree, *, outermost: bool) -> int:
    if bracket.only_word:
        tree.words[-1], tree.tags[-1] = unescape(bracket.written), bracket.label or ""
    elif outermost and not bracket.label and len(bracket.children) == 1:
        tree.wrapped = True
    else:
        tree.phrases.append(bracket)
        return ~(len(tree.phrases) - 1)
    return bracket.children[0]


def _graph(tree: _Tree) -> Data:
    tokens = len(tree.words)
    edges = [
        (child if child >= 0 else tokens + ~child, parent, rank)
        for parent, phrase in enumerate(tree.phrases, tokens)
        for rank, child in enumerate(phrase.children)
    ]
    tags = tree.tags + [phrase.label or "" for phrase in tree.phrases]
    data = make_graph(edges, tree.words + [""] * len(tree.phrases), tags)
    data.wrapped = tree.wrapped
    if tags[-1] and all(_CLASS.fullmatch(tag) for tag in tags if tag):
        data.node_y = torch.tensor([int(tag) if tag else NO_LABEL for tag in tags])
        data.y = data.node_y[-1].clone()
    return data


def to_brackets(data: Data) -> str:
    """Return a phrase tree in Penn Treebank brackets, on one line."""
    roots = root_mask(data.edge_index, data.num_nodes).nonzero().flatten().tolist()
    if len(roots) != 1 or data.num_edges != data.num_nodes - 1:
        raise ValueError("it must be one tree, not a forest or a DAG.")
    children, words, tags = ordered_children(data), data.words, data.tags
    pieces, tokens = list[str](), list[int]()
    stack = [(roots[0], True)]
    while stack:
        node, alone = stack.pop()
        if node < 0:
            pieces.append(" )" if pieces[-1].endswith("\\") else ")")  # Or it would be escaped.
            continue
        word, tag = words[node], tags[node]
        if bool(word) == bool(children[node]):
            raise ValueError(
                "the words must be exactly the leaves. For a dependency tree use write_conllu, "
                "or apply gtree.transforms.Binarize."
            )
        if _SPACE.search(word + tag):
            raise ValueError(f"node {node} has white space in {word!r} or its label {tag!r}.")
        if word:
            tokens.append(node)
            # Without a label a lone word would read back as its parent, and lose outer spaces.
            label = tag or ("_" if alone or word != word.strip(BLANKS) else "")
            pieces.append(f" ({escape(label)} {escape(word)}" if label else f" {escape(word)}")
            if label:
                stack.append((-1, False))
        else:
            bare = not tag and any(words[k] and not tags[k] for k in children[node][:1])
            pieces.append(f" ({'_' if bare else escape(tag)}")
            stack.append((-1, False))
            stack.extend((k, len(children[node]) == 1) for k in reversed(children[node]))
    if tokens != sorted(tokens):
        raise ValueError("its branches cross, so brackets would change the order of the words.")
    text = "".join(pieces)
    return f"({text})" if data.get("wrapped") else text[1:]
