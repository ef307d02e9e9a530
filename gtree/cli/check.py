"""``gtree check``"""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import (
    DATA_FILES,
    DEFAULT_PIPELINE,
    Encoding,
    Json,
    LabelColumn,
    PairColumn,
    Pipeline,
    TextColumn,
    print_table,
)

_LABELS_SHOWN = 20


def check(
    file: Annotated[Path, typer.Argument(help=f"{DATA_FILES}.")],
    task: Annotated[
        str | None,
        typer.Option(help="Check the file as data for this task. By default, the likeliest one."),
    ] = None,
    pipeline: Pipeline = DEFAULT_PIPELINE,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """List every fault in a data file by line, and describe its trees and labels.

    The exit status is 1 if there is a fault.
    """
    from gtree.io import check
    from gtree.io.folders import files_of, holds_split
    from gtree.io.formats import reading_name
    from gtree.io.tables.examples import named_columns
    from gtree.support.files import File, InputError
    from gtree.support.progress import printable, quietly
    from gtree.support.registry import TASKS

    source = File(file, encoding, named_columns(text_column, pair_column, label_column))
    name = None if task is None else reading_name(TASKS.named(task))
    files = files_of(source)
    with quietly():
        training = files_of(source, "train") if holds_split(source, "train") else files
    summary = check.check(files, pipeline, name, training)
    if as_json:
        print(json.dumps(summary))
    else:
        for fault in summary["faults"]:
            print(printable(str(InputError(*fault.values()))))
        counts = summary | {"faults": len(summary["faults"])}
        print_table([[k.replace("_", "-"), f"{n:,}"] for k, n in counts.items() if type(n) is int])
        if sizes := summary["sizes"]:
            print()
            rows = [
                [key.replace("_", "-"), *(f"{round(x, 1):,g}" for x in statistics.values())]
                for key, statistics in sizes.items()
            ]
            print_table([["", *sizes["length"]], *rows])
        if labels := summary["labels"]:
            print(f"\nLabels: {len(labels):,}")
            print_table([[key, f"{n:,}"] for key, n in islice(labels.items(), _LABELS_SHOWN)])
        if summary["schema"]:
            print("", *map(printable, summary["schema"]), sep="\n")
    if summary["faults"]:
        raise typer.Exit(1)
