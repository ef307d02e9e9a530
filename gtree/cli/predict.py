"""``gtree predict``"""

import json
import os
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import Cpu, Folder, open_model, print_answer


def predict(
    folder: Folder,
    texts: Annotated[
        list[str] | None,
        typer.Argument(help="Texts, two for each pair; or one file. By default, standard input."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option(help="A file: a text on each line, a table, CoNLL-U or brackets.")
    ] = None,
    phrases: Annotated[bool, typer.Option("--phrases", help="Label every phrase too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an input.")] = False,
    cpu: Cpu = False,
) -> None:
    """Label new text with a trained model."""
    from gtree.io import inputs

    if texts and file:
        raise ValueError("Give either texts or --file, not both.")
    if texts and len(texts) == 1 and inputs.names_a_file(texts[0]):
        file = Path(texts.pop())
    if named := [
        text for text in texts or () if inputs.names_a_file(text) and os.path.exists(text)
    ]:
        raise ValueError(f"{named[0]} is a file. Give either one file or texts.")
    model = open_model(folder, cpu=cpu)
    if phrases and not model.head.get("phrases"):
        raise ValueError("--phrases needs a model that was trained on labelled phrases.")

    chunk_size = 256
    if file:
        items = inputs.from_file(file, model.inputs)
    elif texts and texts != ["-"]:
        items = inputs.from_arguments(texts, model.inputs)
    else:
        items = inputs.from_standard_input(model.inputs)
        if sys.stdin.isatty():
            chunk_size = 1
            end = "Ctrl-Z" if os.name == "nt" else "Ctrl-D"
            print(f"Type one input on each line; {end} ends.", file=sys.stderr)

    while chunk := list(islice(items, chunk_size)):
        for answer in model.predict(chunk, **({"phrases": True} if phrases else {})):
            if as_json:
                print(json.dumps(answer))
            else:
                print_answer(model, answer)
        sys.stdout.flush()
