"""Options and output that several commands share."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gtree.tasks import Task

DEFAULT_PIPELINE = "en_core_web_sm"
"""As in ``gtree.io.text.spacy``, which help must not import."""

DATA_FILES = (
    "A table of texts, formulas or word problems; a file of CoNLL-U, bracketed trees, marked "
    "spans, graphs (.jsonl, .graphml) or images (.npz); a folder of such files; or a folder with "
    "a subfolder of Python files for each class"
)

Folder = Annotated[Path, typer.Argument(help="The folder of a trained model.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out.")]
Cpu = Annotated[bool, typer.Option("--cpu", help="Use the CPU even if there is a CUDA GPU.")]
Pipeline = Annotated[
    str,
    typer.Option(
        help="The parser for raw text: a spaCy pipeline, or the folder of a parser that gtree "
        "trained. For formulas and code: brackets, s-expression or python."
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
        "CoNLL-U, bracketed trees, marked spans, graphs or images (.npz). A model of code also "
        "takes a Python file, or a folder of them."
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


def input_file(texts: Sequence[str], file: Path | None) -> Path | None:
    """The file that ``--file`` or the arguments name, if any."""
    from gtree.io.arguments import names_a_file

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
    return file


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
    whole_trees: bool = False,
) -> Iterator[Any]:
    """Yield a command's inputs: from its arguments, from a file, or from standard input."""
    from gtree.datasets.named import NAMED
    from gtree.io import inputs
    from gtree.io.arguments import note_if_doubtful
    from gtree.io.images import IMAGE, read_images
    from gtree.io.tables.examples import TEXT
    from gtree.io.text.marked import holds_spans, marked_inputs
    from gtree.support.files import File
    from gtree.support.registry import TASKS

    wanted, texts = TEXT if model is None else model.inputs, texts or []
    if texts and file:
        raise ValueError("Give either texts or --file, not both.")
    first = os.fspath(file or next(iter(texts), ""))
    game = getattr(TASKS.get(NAMED.get(first, ("",))[0]), "inputs", None) is IMAGE
    if wanted is IMAGE or (model is None and (game or first.lower().endswith(".npz"))):
        if not first or len(texts) > 1:
            raise ValueError("Give one .npz file of images, or a game such as relations-between.")
        return iter(NAMED[first][1]("test", "", 1) if game else read_images(first))
    file = input_file(texts, file)
    flags = dict(zip(("text-column", "pair-column"), columns, strict=False))
    if not file:
        note_idle_flags(flags, "the input is no table")
    elif len(wanted) < 2:
        note_idle_flags({"pair-column": flags.get("pair-column")}, "the model takes no pairs")
    if file:
        source = File(file, encoding, columns_for(model, *columns))
        if model is not None:
            return model.read_inputs(source, table=any(columns))
        if holds_spans(source):
            return marked_inputs(source, table=any(columns))
        return inputs.from_file(source, wanted, table=any(columns), whole_trees=whole_trees)
    if texts and texts != ["-"]:
        note_idle_flags({"encoding": encoding != "utf-8"}, "no file is read")
        for text in texts:
            note_if_doubtful(text)
        return inputs.from_arguments(texts, wanted)
    if sys.stdin.isatty():
        end = "Ctrl-Z" if os.name == "nt" else "Ctrl-D"
        print(f"Type one input on each line; {end} ends.", file=sys.stderr)
    return inputs.from_standard_input(wanted, encoding)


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
