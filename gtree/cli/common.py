"""Options and output that several commands share."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gtree.io.formats import InputStream
    from gtree.tasks import Task

DEFAULT_PIPELINE = "en_core_web_sm"
"""As in ``gtree.io.text.spacy``, which help must not import."""

DATA_FILES = (
    "A table of texts, formulas or word problems; a file of CoNLL-U, bracketed trees, marked "
    "spans, graphs (.jsonl, .graphml), nested JSON, query plans, circuits (.aig) or images (.npz); "
    "a folder of such files; or a folder with a subfolder of programs for each class"
)

Folder = Annotated[Path, typer.Argument(help="The folder of a trained model.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out.")]
Cpu = Annotated[bool, typer.Option("--cpu", help="Use the CPU even if there is a CUDA GPU.")]
Pipeline = Annotated[
    str,
    typer.Option(
        help="The parser for raw text: a spaCy pipeline, or the folder of a parser that gtree "
        "trained. For formulas and code: s-expression, brackets, calls, infix, listops, newick, "
        "json, python, c, cpp, go, java or javascript."
    ),
]
DataName = Annotated[
    str,
    typer.Argument(
        help=f"{DATA_FILES}. Or a folder from 'gtree shard', or a data set's name, such as sst."
    ),
]
OwnLayer = Annotated[
    str | None,
    typer.Option(
        help="If the model was trained with your own layer, that layer, as cells.py:Name."
    ),
]
Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        help="Texts, formulas or lines of code (two for each input if the model takes pairs), or "
        "one file as for --file. By default, each line of standard input is read."
    ),
]
InputFile = Annotated[
    Path | None,
    typer.Option(
        help="Read the inputs from here: a file with one on each line, a table, or a file of "
        "CoNLL-U, bracketed trees, marked spans, graphs, nested JSON, query plans, circuits or "
        "images (.npz). A model of code also takes a program's file, or a folder of them."
    ),
]
Dev = Annotated[
    str | None,
    typer.Option(
        help="Validation data, on which the best epoch is chosen. By default, the dev split of "
        "DATA, or else a part of the training data."
    ),
]
Test = Annotated[
    str | None,
    typer.Option(
        help="Test data, which is scored after training. By default, the test split of DATA."
    ),
]
TextColumn = Annotated[str | None, typer.Option(help="The name of the table's column of texts.")]
PairColumn = Annotated[
    str | None, typer.Option(help="The name of the table's column with each pair's second text.")
]
LabelColumn = Annotated[
    str | None,
    typer.Option(
        help="The name of the column of labels, scores or equations; or in a file of graphs, the "
        "name of that attribute."
    ),
]
Encoding = Annotated[
    str, typer.Option(help="The input's text encoding, such as cp1252, gb18030, big5 or utf-16.")
]


def open_model(folder: Path, *, cpu: bool, layer: str | None = None) -> "Task":
    """Load a model folder, onto a CUDA GPU if there is one and ``cpu`` is false."""
    import torch

    from gtree.storage.folder import load

    device = "cuda" if torch.cuda.is_available() and not cpu else "cpu"
    return load(folder, device=device, layer=layer)


def columns_for(model: "Task | None", *names: str | None) -> dict[str, Sequence[str]]:
    """Return the names under which to look for each column of a table.

    ``names`` are the values of the text, pair and label flags, and come first. Where a flag is not
    given, the name that the model was trained with is tried, and then the default names.
    """
    from gtree.io.tables.examples import named_columns

    settings = {} if model is None else model.record.get("settings", {})
    trained = (settings.get(f"{name}_column") for name in ("text", "pair", "label"))
    return {**named_columns(*trained, or_usual=True), **named_columns(*names)}


def note_idle_flags(flags: Mapping[str, Any], reason: str) -> None:
    """For each of these flags that was given, say that it has no effect, and why."""
    from gtree.support.progress import note

    for name, value in flags.items():
        if value:
            note(f"--{name} has no effect, since {reason}.")


def read_inputs(
    texts: list[str] | None,
    file: Path | None,
    model: "Task | None",
    encoding: str,
    *columns: str | None,
    id_column: str | None = None,
    pipeline: str = DEFAULT_PIPELINE,
) -> "InputStream":
    """Read a command's inputs: from its arguments, from a file, or from standard input.

    ``pipeline`` is used only if there is no model.
    """
    from gtree.cli import arguments
    from gtree.datasets.named import NAMED
    from gtree.io import formats
    from gtree.io.tables.examples import TEXT
    from gtree.support.files import File
    from gtree.support.registry import TASKS

    wanted, texts = TEXT if model is None else model.inputs, texts or []
    if texts and file:
        raise ValueError("Give either texts or --file, not both.")
    name = texts[0] if len(texts) == 1 else os.fspath(file or "")
    is_game = "image" in getattr(TASKS.get(NAMED.get(name, ("",))[0]), "inputs", ())
    if is_game and (model is None or "image" in wanted):
        return _as_stream(NAMED[name][1]("test", "", 1))
    file = file or arguments.input_file(texts)
    flags = dict(zip(("text-column", "pair-column"), columns, strict=False))
    if file:
        if len(wanted) < 2:
            note_idle_flags({"pair-column": flags.get("pair-column")}, "the model takes no pairs")
        named = columns_for(model, *columns) | ({"id": [id_column]} if id_column else {})
        source = File(file, encoding, named)
        if model is None:
            return formats.read_inputs(source, "", pipeline, wanted, table=any(columns))
        return _as_stream(model.read_inputs(source, table=any(columns)))
    if "image" in wanted:
        raise ValueError("Give one .npz file of images, or a game such as relations-between.")
    note_idle_flags(flags | {"id-column": id_column}, "the input is no table")
    if texts and texts != ["-"]:
        note_idle_flags({"encoding": encoding != "utf-8"}, "no file is read")
        return arguments.from_arguments(texts, len(wanted))
    pipeline = pipeline if model is None else getattr(model.encoder, "pipeline", "")
    task = "" if model is None else formats.reading_name(type(model))
    return arguments.from_standard_input(len(wanted), encoding, task, pipeline)


def _as_stream(values: Iterable[Any]) -> "InputStream":
    from gtree.io.formats import Input, InputStream

    return (
        values if isinstance(values, InputStream) else InputStream(Input(None, v) for v in values)
    )


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows as columns. The first column is aligned left, and the others right."""
    from rich.cells import cell_len

    from gtree.support.progress import printable

    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        right = (
            " " * (w - cell_len(cell)) + cell for cell, w in zip(rest, widths[1:], strict=True)
        )
        print(first + " " * (widths[0] - cell_len(first)), *right, sep="  ")


def print_metrics(metrics: Mapping[str, float], *, as_json: bool, **context: Any) -> None:
    """Print one metric on each line, or a JSON object that also holds ``context``."""
    from gtree.support.progress import is_first_process

    if not is_first_process():
        return
    if as_json:
        print(json.dumps({**context, "metrics": metrics}))
        return
    width = max(map(len, metrics))
    for name, value in metrics.items():
        print(f"{name:<{width}}  {value:.4f}")


def print_always(always: Mapping[str, Any], split: str = "") -> None:
    """Print the scores of the baseline that gives the same label to every example."""
    from gtree.support.progress import is_first_process, printable

    if is_first_process():
        scores = f"{split}accuracy {always['accuracy']:.4f}, macro_f1 {always['macro_f1']:.4f}"
        print(f"\nAlways giving one label, {printable(always['label'])}: {scores}")


def print_answer(model: "Task", answer: dict[str, Any]) -> None:
    """Print one prediction as cells with tabs between them, followed by the input's id, if any.

    Output that goes to a file or pipe is escaped, so that a spreadsheet runs no cell as a formula.
    """
    from gtree.support.progress import printable
    from gtree.support.spreadsheets import as_bare_cell
    from gtree.tasks.clauses import clause_lines

    if "conllu" in answer:
        named = f"# newdoc id = {answer['id']}\n" if "id" in answer and answer["conllu"] else ""
        for line in (named + answer["conllu"]).split("\n")[:-1]:
            print(*map(printable, line.split("\t")), sep="\t")
        return
    lines = clause_lines(answer) if "clauses" in answer else [[*model.describe(answer)]]
    lines[0] += [answer["id"]] if "id" in answer else []
    parts = (part for key in ("phrases", "steps", "equations") for part in answer.get(key, ()))
    lines += (["", *model.describe(part)] for part in parts)
    guard = str if sys.stdout.isatty() else as_bare_cell
    for cells in lines:
        print(*(guard(printable(cell)) for cell in cells), sep="\t")
