"""``gtree predict``"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from inspect import signature
from select import select
from typing import Annotated, Any

import typer

from gtree.cli.common import (
    Cpu,
    Encoding,
    Folder,
    InputFile,
    Inputs,
    OwnLayer,
    PairColumn,
    TextColumn,
    columns_for,
    input_file,
    note_idle_flags,
    open_model,
    print_answer,
    read_inputs,
)
from gtree.support.registry import TASKS

_AT_ONCE = 256


def _as_they_come(lines: Iterator[Any]) -> Iterator[list[Any]]:
    """Batches of the lines that standard input has ready, so that no answer waits for more."""
    chunk = []
    try:
        for line in lines:
            chunk.append(line)
            if len(chunk) == _AT_ONCE or not _has_more_input():
                yield chunk
                chunk = []
    except ValueError:  # The lines before a faulty one still get their answers.
        yield chunk
        raise
    yield chunk


def _has_more_input() -> bool:
    try:
        return bool(select([sys.stdin], [], [], 0)[0])
    except (OSError, ValueError):  # Windows cannot ask a pipe.
        return False


def _takes(task: Any, argument: str) -> bool:
    return argument in signature(task.predict).parameters


def _answerer(
    model: Any, wanted: dict[str, Any], *, clauses: bool, by: str | None
) -> Callable[[list[Any]], list[dict[str, Any]]]:
    if clauses and not hasattr(model, "clauses"):
        raise ValueError("--clauses needs a model of the task slots or depend.")
    if by is not None and not (clauses and "by" in signature(model.clauses).parameters):
        raise ValueError("--by needs --clauses, and a model of the task slots.")
    if clauses:
        return partial(model.clauses, **({} if by is None else {"by": by}))
    if not _takes(model, "first"):
        return partial(model.predict, **wanted)
    done = 0

    def numbered(chunk: list[Any]) -> list[dict[str, Any]]:
        nonlocal done
        done += len(chunk)
        return model.predict(chunk, first=done - len(chunk) + 1)

    return numbered


def predict(
    folder: Folder,
    texts: Inputs = None,
    file: InputFile = None,
    phrases: Annotated[
        bool,
        typer.Option(
            "--phrases", help="Also label every phrase, if the model learned from labelled phrases."
        ),
    ] = False,
    trace: Annotated[
        bool,
        typer.Option(
            "--trace", help="For a word problem, show the solver's stack after each step."
        ),
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each input.")
    ] = False,
    cpu: Cpu = False,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    encoding: Encoding = "utf-8",
    layer: OwnLayer = None,
    id_column: Annotated[
        str | None,
        typer.Option(
            help="The table's column of ids, which are printed with the answers. By default, a "
            "column with a name such as id."
        ),
    ] = None,
    clauses: Annotated[
        bool,
        typer.Option("--clauses", help="List each clause's predicate, subject, object and so on."),
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(
            help="How a slots model finds the --clauses: 'model' uses its own predictions, and "
            "'rule' a fixed rule on the parse. By default, the one that scored better on dev data."
        ),
    ] = None,
    best: Annotated[
        int,
        typer.Option(
            min=0,
            help="For a word problem, list this many of the likeliest equations, with the value of "
            "each step.",
        ),
    ] = 0,
) -> None:
    """Label, parse or solve new input with a trained model."""
    from torch_geometric.data import Data

    from gtree.io.inputs import row_ids
    from gtree.support.chunks import chunks
    from gtree.support.files import File
    from gtree.support.progress import quietly

    model = open_model(folder, cpu=cpu, layer=layer)
    if phrases and not model.head.get("phrases"):
        raise ValueError("--phrases needs a model that was trained on labelled phrases.")
    wanted = {k: on for k, on in {"phrases": phrases, "trace": trace, "best": best}.items() if on}
    for flag in (flag for flag in wanted if not _takes(model, flag)):
        tasks = " or ".join(name for name, task in TASKS.items() if _takes(task, flag))
        raise ValueError(f"--{flag} needs a model of the task {tasks}.")
    answer_all = _answerer(model, wanted, clauses=clauses, by=by)
    items = read_inputs(texts, file, model, encoding, text_column, pair_column)
    ids = None
    if table := input_file(texts or [], file) if "image" not in model.inputs else None:
        columns = columns_for(model, text_column, pair_column)
        source = File(table, encoding, columns | ({"id": [id_column]} if id_column else {}))
        ids = row_ids(source, model.inputs, table=bool(text_column or pair_column))
    else:
        note_idle_flags({"id-column": id_column}, "the input is no table")
    is_piped = not file and texts in (None, [], ["-"])
    for chunk in filter(None, _as_they_come(items)) if is_piped else chunks(items, _AT_ONCE):
        for item, answer in zip(chunk, answer_all(chunk), strict=True):
            if isinstance(item, Data) and "id" in item:
                answer = {"id": str(item.id)} | answer
            if ids is not None:
                with quietly():  # The table's notes come with its texts.
                    answer = {"id": next(ids)} | answer
            if as_json:
                print(json.dumps(answer))
            else:
                print_answer(model, answer)
        sys.stdout.flush()
