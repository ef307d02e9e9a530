"""``gtree embed``"""

import io
from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import (
    Cpu,
    Encoding,
    Folder,
    InputFile,
    Inputs,
    OwnLayer,
    TextColumn,
    open_model,
    read_inputs,
)


def embed(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="The .npy file for the vectors, a row for each input.")],
    texts: Inputs = None,
    file: InputFile = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file in --out.")
    ] = False,
    cpu: Cpu = False,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    layer: OwnLayer = None,
) -> None:
    """Write a trained model's vector for each input. The inputs need no labels.

    A model of pairs embeds single texts.
    """
    import numpy as np

    from gtree.io.tables.examples import TEXT
    from gtree.support.files import write_whole
    from gtree.support.progress import announce

    if out.suffix.lower() != ".npy":
        raise ValueError(f"The name {out} must end in .npy.")
    if out.exists() and not overwrite:
        raise ValueError(f"{out} exists. Choose another file, or replace it with --overwrite.")
    model = open_model(folder, cpu=cpu, layer=layer)
    if len(model.inputs) > 1:
        vars(model)["inputs"] = TEXT
    vectors = model.embed(read_inputs(texts, file, model, encoding, text_column))
    content = io.BytesIO()
    np.save(content, vectors.numpy())
    write_whole(out, content.getvalue())
    announce(f"Wrote {len(vectors):,} vectors of size {vectors.size(1)} to {out}.")
