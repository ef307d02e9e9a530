"""CoNLL-U, the format of Universal Dependencies, and its forerunner CoNLL-X."""

import json
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, groupby, islice

import torch
from torch_geometric.data import Data

from gtree.graph import NO_LABEL, CycleError, from_heads
from gtree.graph.convention import STRING_KEYS
from gtree.graph.levels import format_cycle
from gtree.io.treebanks.conllu_columns import (
    DEPREL,
    DEPS,
    FEATS,
    FORM,
    HEAD,
    ID,
    LEMMA,
    MISC,
    MOVED,
    UPOS,
    XPOS,
    Block,
    Fault,
    declared_columns,
    entry,
    is_comment,
    standardized,
)
from gtree.io.treebanks.conllu_writer import LABELS, NODE_Y, PART, ROOT, write_conllu
from gtree.io.treebanks.enhanced import DroppedArc, enhanced_graph
from gtree.support.files import InputError, PathLike, read_lines, report
from gtree.support.limits import MAX_NODES

__all__ = ["column", "comments", "has_heads", "numbered_sentences", "read_conllu", "write_conllu"]

_NO_HEADS = "the sentence has no heads. Of the tasks, only tag can learn from such sentences."
_LABELS = {"lemma": LEMMA, "upos": UPOS, "xpos": XPOS, "feats": FEATS, "deprel": DEPREL}
_LABELS |= {"deps": DEPS, "misc": MISC}


def read_conllu(
    path: PathLike,
    *,
    skipped: list[InputError] | None = None,
    enhanced: bool = False,
    dropped: list[DroppedArc] | None = None,
    headless: bool | None = None,
) -> Iterator[Data]:
    r"""Read dependency trees from a CoNLL-U file, and yield one graph for each sentence.

    Each word is a node, with an edge to its head. ``tags`` holds the UPOS column, and ``relations``
    the DEPREL column. The attribute ``conllu`` keeps the sentence's lines, so that
    :func:`write_conllu` can restore comments, multiword tokens, empty nodes and the other columns.
    If :func:`write_conllu` wrote one graph as several sentences, they are joined again.

    Args:
        path: The file. CoNLL-U Plus, CoreNLP's seven columns and CoNLL-2009 are read too.
        skipped: If this is a list, a faulty sentence is skipped, and its error is appended here.
        enhanced: Build the DAG of the DEPS column instead, as :func:`gtree.graph.from_arcs` does.
            Empty nodes come after the words. To break cycles, an arc on a cycle is dropped unless
            its head is nearer to the root than its dependent.
        dropped: If this is a list, the dropped arcs are appended here. Otherwise a warning counts
            them.
        headless: Accept a sentence whose heads are all ``_``, as words without edges. By default,
            that is allowed only if the file's ``global.columns`` line has no HEAD.

    Raises:
        InputError: With the file, line and sentence id of the first fault.

    Example::

        from pathlib import Path

        rows = ["1 Dogs _ NOUN _ _ 2 nsubj _ _", "2 bark _ VERB _ _ 0 root _ _"]
        Path("one.conllu").write_text("\n".join(rows).replace(" ", "\t"))
        (tree,) = gtree.read_conllu("one.conllu")
        print(tree.words, tree.edge_index.tolist())  # ['Dogs', 'bark'] [[0], [1]]
    """
    arcs = [] if dropped is None else dropped
    numbered = numbered_sentences(path, skipped, arcs if enhanced else None, headless=headless)
    yield from (data for _, data in numbered)
    if arcs and dropped is None:
        warnings.warn(
            f"{path}: {len(arcs):,} enhanced arcs were dropped to break cycles, the first on line "
            f"{arcs[0].line}. Pass dropped=[] to collect them.",
            stacklevel=2,
        )


def numbered_sentences(
    path: PathLike,
    skipped: list[InputError] | None = None,
    dropped: list[DroppedArc] | None = None,
    *,
    headless: bool | None = False,
) -> Iterator[tuple[int, Data]]:
    """As :func:`read_conllu`, but yield each sentence's first line number with its graph.

    The graphs are the enhanced DAGs if ``dropped`` is a list.
    """
    sentences = _sentences(path, skipped, dropped, headless)
    for parts in _by_graph(sentences) if dropped is None else ([one] for one in sentences):
        line, data = parts[0][0], _joined([data for _, data in parts])
        try:
            _restore_labels(data)
        except (KeyError, TypeError, ValueError):
            cause = (
                f"a label is missing or is not a number. Fix it, or delete the comment {LABELS}."
            )
            report(InputError(path, line, cause), skipped)
        else:
            yield line, data


def has_heads(data: Data) -> bool:
    """Whether the graph has a parse. False only if all its CoNLL-U heads are ``_``."""
    return bool(data.num_edges) or "conllu" not in data or _words(data)[0][HEAD] != "_"


def comments(data: Data) -> dict[str, str]:
    """The ``# key = value`` comments of a sentence from :func:`read_conllu`."""
    return _comments(data.conllu.split("\n"))


def column(data: Data, name: str) -> list[str]:
    """Return one CoNLL-U column of a sentence: a value for each word, with ``"_"`` for none.

    Args:
        data: A sentence from :func:`read_conllu`.
        name: A column such as ``"XPOS"``, or one key of FEATS or MISC, as in ``"FEATS:Number"``. A
            column from a related format has its name there, such as ``"PARSEME:MWE"`` or ``"NER"``.
    """
    if MOVED in data.conllu and name.upper() in comments(data).get(MOVED, "").split():
        return [entry(row[MISC], name.upper()) or "_" for row in _words(data)]
    field, _, key = name.lower().partition(":")
    if field not in _LABELS or (key and field not in ("feats", "misc")):
        raise ValueError(
            f"The columns of labels are {', '.join(_LABELS).upper()}, or one key such as "
            f"FEATS:Number or MISC:NER; got {name!r}."
        )
    cells = [row[_LABELS[field]] for row in _words(data)]
    if not key:
        return cells
    pairs = ((pair.partition("=") for pair in cell.split("|")) for cell in cells)
    return [next((value for k, _, value in of_word if k.lower() == key), "_") for of_word in pairs]


def _words(data: Data) -> list[list[str]]:
    rows = (line.split("\t") for line in data.conllu.split("\n"))
    return [row for row in rows if row[ID].isdigit()]


def _comments(lines: Iterable[str]) -> dict[str, str]:
    from conllu.parser import parse_comment_line

    pairs = (pair for line in lines if line.startswith("#") for pair in parse_comment_line(line))
    return {key.lower(): value or "" for key, value in pairs}


def _sentences(
    path: PathLike,
    skipped: list[InputError] | None,
    dropped: list[DroppedArc] | None,
    headless: bool | None,
) -> Iterator[tuple[int, Data]]:
    block: Block = []
    names = None

    def sentence() -> tuple[int, Data]:
        fault = partial(_fault, path, block)
        data = _parse(standardized(block, names, fault), dropped, fault)
        lacks_column = names is not None and "HEAD" not in names
        if not (has_heads(data) or (lacks_column if headless is None else headless)):
            raise fault(block[0][0], _NO_HEADS)
        return block[0][0], data

    for blank, lines in groupby(read_lines(path), key=lambda line: not line[1].strip()):
        if blank:
            continue
        block += islice(lines, MAX_NODES + 1)
        if len(block) > MAX_NODES:
            raise InputError(path, block[0][0], f"a sentence may have {MAX_NODES:,} lines.")
        names = declared_columns(block, partial(InputError, path)) or names
        if is_comment(block[-1][1], names):
            continue  # Comments that stand apart belong to the next sentence.
        try:
            yield sentence()
        except InputError as error:
            report(error, skipped)
        block = []
    if not all(is_comment(line, names) for _, line in block):
        yield sentence()


def _fault(path: PathLike, block: Block, line: int, cause: str) -> InputError:
    name = _comments(text for _, text in block).get("sent_id")
    return InputError(path, line, f"sentence {name}: {cause}" if name else cause)


def _parse(block: Block, dropped: list[DroppedArc] | None, fault: Fault) -> Data:
    from conllu.exceptions import ParseException  # GPU hosts often lack this package.
    from conllu.parser import parse_id_value

    rows: list[list[str]] = []
    numbers, empty_nodes = [], []
    for number, line in block:
        if line.startswith("#"):
            continue
        row = line.strip().split("\t")
        try:
            word_id = parse_id_value(row[ID])
        except (ParseException, ValueError):
            raise fault(number, f"{row[ID]!r} is not a word id.") from None
        if isinstance(word_id, tuple):
            if word_id[1] == ".":
                empty_nodes.append((number, row))
            continue  # Neither an empty node nor a multiword range is a word.
        if word_id != len(rows) + 1:
            hint = " Is a blank line missing between two sentences?" if word_id == 1 else ""
            raise fault(number, f"expected word {len(rows) + 1}, found {row[ID]}.{hint}")
        if not row[FORM]:
            raise fault(number, "the word's form is empty.")
        rows.append(row)
        numbers.append(number)
    if not rows:
        raise fault(block[0][0], "the sentence has no words.")

    valid = {str(head): head - 1 for head in range(len(rows) + 1)}
    if all(row[HEAD] == "_" for row in rows):
        valid["_"] = -1
    for number, row in zip(numbers, rows, strict=True):
        if row[HEAD] not in valid:
            hint = " Is there a blank line within the sentence?" if row[HEAD].isdigit() else ""
            raise fault(number, f"a head must be from 0 to {len(rows)}, found {row[HEAD]!r}.{hint}")
        if ROOT in row[MISC] and (relation := entry(row[MISC], ROOT)):
            row[HEAD], row[DEPREL] = "0", relation
    try:
        data = from_heads(
            [valid[row[HEAD]] for row in rows],
            [row[FORM] for row in rows],
            *(["" if row[k] == "_" else row[k] for row in rows] for k in (UPOS, DEPREL)),
        )
    except CycleError as error:
        cycle = format_cycle([node + 1 for node in error.nodes])
        raise fault(numbers[error.nodes[0]], f"the heads form a cycle: words {cycle}.") from None
    except ValueError as error:
        raise fault(numbers[0], str(error)) from None
    if dropped is not None:
        data, arcs = enhanced_graph(data, [*zip(numbers, rows, strict=True), *empty_nodes], fault)
        dropped += arcs
    data.conllu = "\n".join(line.strip() for _, line in block)
    return data


def _by_graph(sentences: Iterable[tuple[int, Data]]) -> Iterator[list[tuple[int, Data]]]:
    """Group the sentences that were written from one graph. An incomplete group is not joined."""
    parts: list[tuple[int, Data]] = []
    for line, data in sentences:
        part = comments(data).get(PART, "") if PART in data.conllu else ""
        place, _, total = part.partition("/")
        if place != str(len(parts) + 1):
            yield from ([one] for one in parts)
            parts = []
        parts.append((line, data))
        if place == total or place != str(len(parts)):
            yield parts
            parts = []
    yield from ([one] for one in parts)


def _joined(parts: list[Data]) -> Data:
    if len(parts) == 1:
        return parts[0]
    starts = list(accumulate((part.num_nodes for part in parts), initial=0))
    heads = [-1] * starts[-1]
    for start, part in zip(starts, parts, strict=False):
        for child, head in part.edge_index.t().tolist():
            heads[start + child] = start + head
    data = from_heads(heads, *([text for part in parts for text in part[k]] for k in STRING_KEYS))
    data.conllu = "\n\n".join(part.conllu for part in parts)
    return data


def _restore_labels(data: Data) -> None:
    notes = comments(data) if LABELS in data.conllu else {}
    for pair in notes.get(LABELS, "").split():
        key, name = pair.split(":")
        if key == "y":
            data.y = torch.tensor(json.loads(notes[name]))
        else:
            data.label = notes[name]
    if f"{NODE_Y}=" in data.conllu:
        cells = [entry(row[MISC], NODE_Y) for row in _words(data)]
        data.node_y = torch.tensor([json.loads(cell) if cell else NO_LABEL for cell in cells])
