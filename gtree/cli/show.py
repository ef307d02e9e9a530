"""``gtree show``"""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import (
    DEFAULT_PIPELINE,
    Encoding,
    OwnLayer,
    Pipeline,
    TextColumn,
    open_model,
    read_inputs,
)


def show(
    texts: Annotated[
        list[str] | None,
        typer.Argument(
            help="Texts, or one data file of any kind. For a line of code, also give --pipeline. "
            "By default, each line of standard input is read."
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="The folder of a trained model, whose answers are then drawn."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Write to this .svg, .pdf, .png, .html or .txt file, and not the terminal."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file in --out.")
    ] = False,
    style: Annotated[
        str,
        typer.Option(
            help="The layout in --out: arcs (words in a row), tree (phrases) or levels (DAGs)."
        ),
    ] = "auto",
    start: Annotated[int, typer.Option(min=1, help="The number of the first input to draw.")] = 1,
    limit: Annotated[int, typer.Option(min=1, help="Draw at most this many inputs.")] = 20,
    enhanced: Annotated[
        bool, typer.Option("--enhanced", help="Draw the DAGs of a CoNLL-U file's DEPS column.")
    ] = False,
    masks: Annotated[
        bool, typer.Option("--masks", help="Draw where each head of the model's PrediNet attends.")
    ] = False,
    pipeline: Pipeline = DEFAULT_PIPELINE,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    layer: OwnLayer = None,
) -> None:
    """Draw sentences, formulas, programs, DAGs or images, alone or with a model's answers."""
    from gtree.io.code.notations import guess_notation
    from gtree.io.treebanks.conllu import read_conllu
    from gtree.support.files import File
    from gtree.support.progress import note
    from gtree.viz.picture import draw, save

    if out is not None and out.exists() and not overwrite:
        raise ValueError(f"{out} exists. Choose another file, or replace it with --overwrite.")
    if layer is not None and model is None:
        raise ValueError(
            "--layer names the layer of a trained model. Name its folder with --model."
        )
    trained = None if model is None else open_model(model, cpu=True, layer=layer)
    if enhanced and len(texts or ()) != 1:
        raise ValueError("--enhanced needs one CoNLL-U file.")
    dropped: list[Any] = []
    items = (
        read_conllu(File(texts[0], encoding), enhanced=True, dropped=dropped)
        if enhanced and texts
        else read_inputs(texts, None, trained, encoding, text_column, pipeline=pipeline)
    )
    chosen = list(islice(items, start - 1, start + limit))
    if not chosen:
        raise ValueError(f"There is no input number {start:,}.")
    if trained is None and pipeline == DEFAULT_PIPELINE:
        pipeline = guess_notation(x for x in chosen if isinstance(x, str)) or pipeline
    pictures = [
        draw(x, model=trained, style=style, pipeline=pipeline, masks=masks) for x in chosen[:limit]
    ]
    if out is None and not masks and any("image" in x for x in chosen if hasattr(x, "keys")):
        raise ValueError("A terminal cannot show images. Name an .svg or .html file with --out.")
    if out is None:
        print("\n\n".join(picture.text for picture in pictures))
    else:
        save(pictures, out)
    if dropped:
        lines = ", ".join(str(arc.line) for arc in dropped[-20:])
        note(f"{len(dropped):,} arcs are left out to break cycles, the last on lines {lines}.")
    if len(chosen) > limit:
        note(f"more inputs follow. Draw them with --start {start + limit}, or --limit.")
