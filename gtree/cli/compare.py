"""``gtree compare``"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import DataName, Dev, Json, Test, print_table
from gtree.cli.flags import given, with_settings
from gtree.training.options import COMPARE_DEFAULTS, PER_MODEL


@with_settings(but=PER_MODEL, defaults=COMPARE_DEFAULTS, only_with="layer")
def compare(
    data: DataName,
    out: Annotated[
        Path, typer.Option(help="The folder for the report. Finished runs in it are reused.")
    ] = Path("comparison"),
    task: Annotated[
        str | None,
        typer.Option(
            help="The task, which must be one that takes --layer. By default, it is guessed from "
            "the data."
        ),
    ] = None,
    dev: Dev = None,
    test: Test = None,
    models: Annotated[
        str | None,
        typer.Option(
            help="The models to compare, with commas between, as in bilstm,child-sum,random. Each "
            "is a layer, a readout, or a control, which runs on trees that ignore the syntax."
        ),
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(help="Add your own layer, as cells.py:Name. It may be repeated."),
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many times to train each model.")] = 3,
    folds: Annotated[
        int | None,
        typer.Option(help="Cross-validate with this many folds, for data too small for one split."),
    ] = None,
    examples: Annotated[
        int, typer.Option(help="How many examples to draw on which two models disagree.")
    ] = 3,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another report in --out.")
    ] = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Test whether trees help: train models with and without them, and write a report."""
    from gtree.support.progress import announce
    from gtree.training import comparison
    from gtree.viz.report import table, verdict

    results = comparison.compare(
        data,
        task=task,
        dev=dev,
        test=test,
        out=out,
        models=None
        if models is None
        else [m if ":" in m else m.lower() for m in models.replace(",", " ").split()],
        layer=layer,
        seeds=seeds,
        folds=folds,
        examples=examples,
        overwrite=overwrite,
        **given(settings),
    )
    if as_json:
        print(json.dumps(results))
    else:
        print_table(table(results))
        print(f"\n{verdict(results)}")
    announce(f"The report is {out / 'report.html'}.")
