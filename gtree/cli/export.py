"""``gtree export``"""

import json
from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import Folder, Json, OwnLayer, open_model, print_table


def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="The folder to write; with --onnx, the file.")],
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Write a classify or regress model as one ONNX graph.")
    ] = False,
    encoder: Annotated[
        bool,
        typer.Option(
            "--encoder",
            help="Write only the fine-tuned pretrained encoder, as a folder that transformers' "
            "AutoModel can load.",
        ),
    ] = False,
    vectors: Annotated[
        int | None,
        typer.Option(min=0, help="Keep this many pretrained word vectors.", show_default="40000"),
    ] = None,
    dev: Annotated[
        str | None,
        typer.Option(
            help="Data on which to compare the model with its export. By default, the dev data "
            "of the training run."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier export in --out.")
    ] = False,
    layer: OwnLayer = None,
    as_json: Json = False,
) -> None:
    """Write a smaller copy of a model for prediction, and show how its dev scores change."""
    from gtree.shipping import writing
    from gtree.support.progress import printable

    if onnx and encoder:
        raise ValueError("Give either --onnx or --encoder.")
    form = "onnx" if onnx else "encoder" if encoder else "folder"
    model = open_model(folder, cpu=True, layer=layer)
    report = writing.export(model, out, form=form, vectors=vectors, dev=dev, overwrite=overwrite)
    if as_json:
        print(json.dumps(report))
        return
    print(printable(f"{out}: {report['bytes'] / 1e6:,.1f} MB"))
    if "before" in report:
        pairs = ((name, old, report["after"].get(name)) for name, old in report["before"].items())
        rows = [[n, f"{a:.4f}", f"{b:.4f}", f"{b - a:+.4f}"] for n, a, b in pairs if b is not None]
        print_table([["On dev data", "Before", "After", "Change"], *rows])
