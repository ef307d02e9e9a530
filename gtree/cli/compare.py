"""``gtree compare``"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import DataName, Dev, Json, Test, print_table
from gtree.cli.flags import given, with_settings
from gtree.training.settings import COMPARE_DEFAULTS, PER_MODEL

_OF_OTHER_TASKS: tuple[str, ...] = (
    "kernel",
    "depth",
    "candidates",
    "tied",
    "decoder",
    "beam",
    "kappa",
    "max_words",
)
_OF_OTHER_TASKS += ("paper_init", "reuse", "reuse_parts")


@with_settings(but=(*PER_MODEL, *_OF_OTHER_TASKS), defaults=COMPARE_DEFAULTS)
def compare(
    data: DataName,
    out: Annotated[
        Path, typer.Option(help="The folder for the report. Runs that it holds are not repeated.")
    ] = Path("comparison"),
    task: Annotated[
        str | None,
        typer.Option(
            help="classify, regress, relate, entail or tag. By default, as the columns suggest."
        ),
    ] = None,
    dev: Dev = None,
    test: Test = None,
    models: Annotated[
        str | None,
        typer.Option(
            help="Layers, controls and readouts, such as bilstm,child-sum,random,predinet."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(help="Runs of each model.")] = 3,
    examples: Annotated[int, typer.Option(help="Sentences to draw where two models differ.")] = 3,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another report in --out.")
    ] = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Does syntax help? Train tree models beside their rivals, and write a report."""
    from gtree.io.progress import say
    from gtree.training import comparison
    from gtree.viz.report import table, verdict

    results = comparison.compare(
        data,
        task=task,
        dev=dev,
        test=test,
        out=out,
        models=None if models is None else models.lower().replace(",", " ").split(),
        seeds=seeds,
        examples=examples,
        overwrite=overwrite,
        **given(settings),
    )
    if as_json:
        print(json.dumps(results))
    else:
        print_table(table(results))
        print(f"\n{verdict(results)}")
    say(f"The report is {out / 'report.html'}.")
