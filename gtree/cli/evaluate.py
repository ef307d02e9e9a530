"""``gtree evaluate``"""

from typing import Annotated

import typer

from gtree.cli.common import (
    Cpu,
    Encoding,
    Folder,
    Json,
    LabelColumn,
    PairColumn,
    TextColumn,
    columns_for,
    open_model,
    print_metrics,
)


def evaluate(
    folder: Folder,
    data: Annotated[str, typer.Argument(help="A labelled file, a folder, or a data set's name.")],
    split: Annotated[str, typer.Option(help="The split of a folder or data set.")] = "test",
    as_json: Json = False,
    cpu: Cpu = False,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Score a model on labelled data."""
    from gtree.io.text import File
    from gtree.training.data import is_named, load_examples

    model = open_model(folder, cpu=cpu)
    learned = model.head.get("label_column", label_column) or "UPOS"
    if label_column and label_column.lower() != learned.lower():
        raise ValueError(f"This model has learned the column {learned}, not {label_column}.")
    columns = columns_for(model, text_column, pair_column, label_column)
    source = data if is_named(data) else File(data, encoding, columns)
    examples = load_examples(type(model), source, split, model.encoder.pipeline)
    print_metrics(model.evaluate(examples), as_json=as_json, examples=len(examples))
