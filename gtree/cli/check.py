"""``gtree check``"""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import (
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
    file: Annotated[Path, typer.Argument(help="A table, treebank or .npz file, or a folder.")],
    pipeline: Pipeline = DEFAULT_PIPELINE,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """List each faulty sentence by line, and describe the trees. A fault gives exit status 1."""
    from gtree.io import check
    from gtree.io.examples import named_columns
    from gtree.io.progress import printable
    from gtree.io.text import File, InputError
    from gtree.training.data import files_of

    source = File(file, encoding, named_columns(text_column, pair_column, label_column))
    found = check.check(files_of(source), pipeline)
    if as_json:
        print(json.dumps(found))
    else:
        for fault in found["faults"]:
            print(printable(str(InputError(*fault.values()))))
        counts = found | {"faults": len(found["faults"])}
        print_table([[k.replace("_", "-"), f"{n:,}"] for k, n in counts.items() if type(n) is int])
        if sizes := found["sizes"]:
            print()
            rows = [
                [key.replace("_", "-"), *(f"{round(x, 1):,g}" for x in own.values())]
                for key, own in sizes.items()
            ]
            print_table([["", *sizes["length"]], *rows])
        if labels := found["labels"]:
            print(f"\nLabels: {len(labels):,}")
            print_table([[key, f"{n:,}"] for key, n in islice(labels.items(), _LABELS_SHOWN)])
    if found["faults"]:
        raise typer.Exit(1)
