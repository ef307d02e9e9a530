"""``gtree facts``"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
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
    read_inputs,
)


def facts(
    folder: Folder,
    texts: Inputs = None,
    file: InputFile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each input.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Read at most this many inputs.")] = None,
    radius: Annotated[
        float,
        typer.Option(
            help="Attention masks within this distance of each other count as the same object."
        ),
    ] = 0.3,
    cpu: Cpu = False,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    encoding: Encoding = "utf-8",
    layer: OwnLayer = None,
) -> None:
    """Print the relations that a model's PrediNet layer finds in each input, as Prolog facts."""
    from gtree.io.text.prolog import prolog_lines
    from gtree.support.chunks import chunks
    from gtree.tasks.game.propositions import find_layer, propositions

    model = open_model(folder, cpu=cpu, layer=layer)
    find_layer(model)
    items = islice(read_inputs(texts, file, model, encoding, text_column, pair_column), limit)

    def entries() -> Iterator[dict[str, Any]]:
        for chunk in chunks(items, 64):
            yield from propositions(model, chunk, radius=radius)

    for line in map(json.dumps, entries()) if as_json else prolog_lines(entries()):
        sys.stdout.buffer.write(f"{line}\n".encode())
