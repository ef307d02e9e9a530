"""``gtree evaluate``"""

from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import (
    Cpu,
    DataName,
    Encoding,
    Folder,
    Json,
    LabelColumn,
    OwnLayer,
    PairColumn,
    TextColumn,
    columns_for,
    note_idle_flags,
    open_model,
    print_always,
    print_metrics,
    print_table,
)

_MOST_COLUMNS = 20
"""A larger confusion matrix is only in the JSON and the report."""


def evaluate(
    folder: Folder,
    data: DataName,
    split: Annotated[
        str, typer.Option(help="Which split of a folder or data set to score.")
    ] = "test",
    as_json: Json = False,
    cpu: Cpu = False,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = "utf-8",
    layer: OwnLayer = None,
    errors: Annotated[
        Path | None,
        typer.Option(
            help="Write the examples that the model gets wrong to this .csv or .jsonl file, the "
            "most confident mistakes first."
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write an .html page with the scores and the worst errors.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the files of --errors and --report.")
    ] = False,
) -> None:
    """Score a model on labelled data."""
    from gtree.support.files import File
    from gtree.training import evaluation
    from gtree.training.data import is_named
    from gtree.viz.evaluation import class_table, confusion_table

    model = open_model(folder, cpu=cpu, layer=layer)
    learned = model.head.get("label_column", label_column) or "UPOS"
    if label_column and label_column.lower() != learned.lower():
        raise ValueError(f"This model has learned the column {learned}, not {label_column}.")
    if len(model.inputs) < 2:
        note_idle_flags({"pair-column": pair_column}, "the model takes no pairs")
    if is_named(data):
        flags = {"text-column": text_column, "encoding": encoding != "utf-8"}
        flags["label-column"] = label_column if "label_column" not in model.head else None
        note_idle_flags(flags, f"{data} is a data set")
    elif Path(data).is_file():
        note_idle_flags({"split": split != "test"}, f"{data} is one file")
    columns = columns_for(model, text_column, pair_column, label_column)
    source = data if is_named(data) else File(data, encoding, columns)
    results = evaluation.evaluate(
        model, source, split=split, errors=errors, report=report, overwrite=overwrite
    )
    results.pop("errors", None)
    print_metrics(results.pop("metrics"), as_json=as_json, **results)
    if "classes" in results and not as_json:
        if "always" in results:
            print_always(results["always"])
        print()
        print_table(class_table(results))
        if "confusion" in results and len(results["classes"]) <= _MOST_COLUMNS:
            print()
            print_table(confusion_table(results))
