"""``gtree predict``"""

import json
import re
import sys
from collections.abc import Callable, Iterator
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
    open_model,
    print_answer,
    read_inputs,
)
from gtree.support.registry import TASKS

_AT_ONCE = 256
_PLACE_IN_BATCH = re.compile(r"^[A-Z][a-z]+ 1: ")

_Answerer = Callable[[list[Any], int], list[dict[str, Any]]]
"""Answers a list of inputs. The second argument is the first one's number among all inputs."""


def _batches(entries: Iterator[Any], *, is_piped: bool) -> Iterator[list[Any]]:
    """Batch the inputs. From a pipe, take those that are ready, so that no answer waits."""
    batch = []
    try:
        for entry in entries:
            batch.append(entry)
            if len(batch) == _AT_ONCE or (is_piped and not _has_more_input()):
                yield batch
                batch = []
    except ValueError:  # If the rest cannot be read, the inputs so far still get their answers.
        yield batch
        raise
    yield batch


def _answers(answer: _Answerer, values: list[Any], first: int) -> list[Any]:
    """Return an answer or a ``ValueError`` for each value. A batch that fails is halved."""
    if not any(isinstance(value, ValueError) for value in values):
        try:
            return answer(values, first) if values else []
        except ValueError as error:
            if len(values) == 1:
                return [error]
    if len(values) == 1:
        return values
    half = len(values) // 2
    return _answers(answer, values[:half], first) + _answers(answer, values[half:], first + half)


def _print_error(message: str, named: dict[str, str], *, as_json: bool) -> None:
    """Print an error in its answer's place, and also on standard error if that is elsewhere."""
    from gtree.support.progress import printable

    print(json.dumps(named | {"error": message}) if as_json else printable(f"# error: {message}"))
    if not sys.stdout.isatty():
        print(printable(f"Error: {message}"), file=sys.stderr)


def _has_more_input() -> bool:
    try:
        return bool(select([sys.stdin], [], [], 0)[0])
    except (OSError, ValueError):  # Windows cannot ask a pipe.
        return False


def _takes(task: Any, argument: str) -> bool:
    return argument in signature(task.predict).parameters


def _answerer(model: Any, wanted: dict[str, Any], *, clauses: bool, by: str | None) -> _Answerer:
    if clauses and not hasattr(model, "clauses"):
        raise ValueError("--clauses needs a model of the task slots or depend.")
    if by is not None and not _takes(model, "by"):
        raise ValueError("--by needs a model of the task slots.")
    chosen = {} if by is None else {"by": by}
    if clauses:
        return lambda values, _: model.clauses(values, **chosen)
    if _takes(model, "first"):
        return lambda values, first: model.predict(values, first=first, **wanted)
    return lambda values, _: model.predict(values, **wanted, **chosen)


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
            help="How a slots model finds its answer: 'model' uses its own predictions, and "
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
    """Label, parse or solve new input with a trained model.

    A faulty input gets an error in place of its answer, and the exit status is then 1.
    """
    from torch_geometric.data import Data

    from gtree.support.files import InputError

    model = open_model(folder, cpu=cpu, layer=layer)
    if phrases and not model.head.get("phrases"):
        raise ValueError("--phrases needs a model that was trained on labelled phrases.")
    wanted = {k: on for k, on in {"phrases": phrases, "trace": trace, "best": best}.items() if on}
    for flag in (flag for flag in wanted if not _takes(model, flag)):
        tasks = " or ".join(name for name, task in TASKS.items() if _takes(task, flag))
        raise ValueError(f"--{flag} needs a model of the task {tasks}.")
    answer_all = _answerer(model, wanted, clauses=clauses, by=by)
    inputs = read_inputs(
        texts, file, model, encoding, text_column, pair_column, id_column=id_column
    )
    is_piped, done, failed = not file and texts in (None, [], ["-"]), 0, False
    for batch in _batches(inputs.entries, is_piped=is_piped):
        answers = _answers(answer_all, [entry.value for entry in batch], done + 1)
        for (line, value, name), answer in zip(batch, answers, strict=True):
            done += 1
            name = value.get("id") if name is None and isinstance(value, Data) else name
            named = {} if name is None else {"id": str(name)}
            if isinstance(answer, ValueError):
                failed, cause = True, _PLACE_IN_BATCH.sub("", str(answer))
                place = f"{inputs.source}:{line}" if line else f"Input {done}"
                message = cause if isinstance(answer, InputError) else f"{place}: {cause}"
                _print_error(message, named, as_json=as_json)
            elif as_json:
                print(json.dumps(named | answer))
            else:
                print_answer(model, named | answer)
        sys.stdout.flush()
    if failed:
        raise typer.Exit(1)
