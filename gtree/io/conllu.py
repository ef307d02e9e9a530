"""CoNLL-U, the format of Universal Dependencies, and its forerunner CoNLL-X."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from torch_geometric.data import Data

from gtree.graph import CycleError, from_heads
from gtree.graph.levels import format_cycle
from gtree.graph.limits import MAX_NODES
from gtree.io.enhanced import DroppedArc, enhanced_graph
from gtree.io.text import InputError, PathLike, read_lines, replacing, report

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
_LABELS = {"lemma": LEMMA, "upos": UPOS, "xpos": XPOS, "feats": FEATS, "deprel": DEPREL}
_LABELS |= {"deps": DEPS, "misc": MISC}


def read_conllu(
    path: PathLike,
    *,
    skipped: list[InputError] | None = None,
    enhanced: bool = False,
    dropped: list[DroppedArc] | None = None,
) -> Iterator[Data]:
    """Yield one graph for each sentence, with a node for each word.

    ``tags`` holds UPOS and ``relations`` DEPREL. The sentence's own lines stay in ``conllu``,
    so that :func:`write_conllu` keeps comments, ranges, empty nodes and the other columns.

    Args:
        path: The file.
        skipped: If a list is given, a faulty sentence adds its error to it and is passed over.
        enhanced: Give the DAG of the DEPS column, as :func:`gtree.graph.from_arcs` builds it.
            Empty nodes follow the words, with no word of their own. An arc on a cycle is dropped
            unless its head is nearer to the root than its dependent.
        dropped: If a list is given, those arcs are added to it. Otherwise a warning counts them.

    Raises:
        InputError: With the file, line and sentence id of the first fault.
    """
    arcs = [] if dropped is None else dropped
    yield from (data for _, data in numbered_sentences(path, skipped, arcs if enhanced else None))
    if arcs and dropped is None:
        warnings.warn(
            f"{path}: {len(arcs):,} enhanced arcs were dropped to break cycles, the first on line "
            f"{arcs[0].line}. Pass dropped=[] to collect them.",
            stacklevel=2,
        )


def numbered_sentences(
    path: PathLike, skipped: list[InputError] | None = None, dropped: list[DroppedArc] | None = None
) -> Iterator[tuple[int, Data]]:
    """As :func:`read_conllu`, with each sentence's first line; enhanced if given ``dropped``."""
    block: list[tuple[int, str]] = []
    for blank, lines in groupby(read_lines(path), key=lambda line: not line[1].strip()):
        if blank:
            continue
        block += islice(lines, MAX_NODES + 1)
        if len(block) > MAX_NODES:
            raise InputError(path, block[0][0], f"a sentence may have {MAX_NODES:,} lines.")
        if block[-1][1].startswith("#"):
            continue  # Comments that stand apart belong to the next sentence.
        try:
            yield block[0][0], _parse(path, block, dropped)
        except InputError as error:
            report(error, skipped)
        block = []
    if not all(line.startswith("#") for _, line in block):
        yield block[0][0], _parse(path, block, dropped)


def comments(data: Data) -> dict[str, str]:
    """The ``# key = value`` comments of a sentence from :func:`read_conllu`."""
    return _comments(data.conllu.split("\n"))


def column(data: Data, name: str) -> list[str]:
    """A column's value for each word of a sentence from :func:`read_conllu`; ``"_"`` for none.

    ``name`` is such as ``"XPOS"``, or one key of FEATS or MISC, as in ``"FEATS:Number"``.
    """
    field, _, key = name.lower().partition(":")
    if field not in _LABELS or (key and field not in ("feats", "misc")):
        raise ValueError(
            f"The columns of labels are {', '.join(_LABELS).upper()}, or one key such as "
            f"FEATS:Number or MISC:NER; got {name!r}."
        )
    rows = (line.split("\t") for line in data.conllu.split("\n"))
    cells = [row[_LABELS[field]] for row in rows if row[ID].isdigit()]
    if not key:
        return cells
    pairs = ((pair.partition("=") for pair in cell.split("|")) for cell in cells)
    return [next((value for k, _, value in own if k.lower() == key), "_") for own in pairs]


def write_conllu(graphs: Iterable[Data], path: PathLike) -> None:
    """Write dependency graphs. The file is replaced only when all have been written."""
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="\n") as file:
        for number, data in enumerate([graphs] if isinstance(graphs, Data) else graphs, 1):
            try:
                file.write(_format(data) + "\n\n")
            except ValueError as error:
                raise ValueError(f"Graph {number} cannot be written as CoNLL-U: {error}") from None


def _comments(lines: Iterable[str]) -> dict[str, str]:
    from conllu.parser import parse_comment_line

    pairs = (pair for line in lines if line.startswith("#") for pair in parse_comment_line(line))
    return {key.lower(): value or "" for key, value in pairs}


def _parse(path: PathLike, block: list[tuple[int, str]], dropped: list[DroppedArc] | None) -> Data:
    from conllu.exceptions import ParseException  # GPU hosts often lack this package.
    from conllu.parser import parse_id_value

    def fault(line: int, cause: str) -> InputError:
        name = _comments(text for _, text in block).get("sent_id")
        return InputError(path, line, f"sentence {name}: {cause}" if name else cause)

    rows: list[list[str]] = []
    numbers, empty_nodes = [], []
    for number, line in block:
        if line.startswith("#"):
            continue
        row = line.strip().split("\t")
        if len(row) != 10:
            raise fault(number, f"a word needs 10 columns separated by tabs, found {len(row)}.")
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
    for number, row in zip(numbers, rows, strict=True):
        if row[HEAD] not in valid:
            raise fault(number, f"a head must be from 0 to {len(rows)}, found {row[HEAD]!r}.")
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


def _format(data: Data) -> str:
    if "edge_relation" in data:
        raise ValueError("it has enhanced or shared arcs, and only basic trees are written.")
    if not data.words or not all(data.words):
        raise ValueError("every node must be a word. For phrase trees use write_brackets.")
    if any(mark in text for text in data.words + data.tags + data.relations for mark in "\t\r\n"):
        raise ValueError("a word or label holds a tab or a line break.")
    head_of = dict(data.edge_index.t().tolist())
    if len(head_of) < data.num_edges:
        raise ValueError("a word has more than one head.")

    if "conllu" in data:
        lines = [line.split("\t") for line in data.conllu.split("\n")]
    else:
        lines = [[str(node + 1), *"_" * 9] for node in range(data.num_nodes)]
    rows = [row for row in lines if row[ID].isdigit()]
    if len(rows) != data.num_nodes:
        raise ValueError("its 'conllu' lines no longer match its nodes. Delete that attribute.")
    for node, row in enumerate(rows):
        row[FORM], row[HEAD] = data.words[node], str(head_of.get(node, -1) + 1)
        row[UPOS], row[DEPREL] = data.tags[node] or "_", data.relations[node] or "_"
    return "\n".join("\t".join(row) for row in lines)
