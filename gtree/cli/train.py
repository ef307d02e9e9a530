"""``gtree train``"""

from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import DataName, Dev, Json, Overwrite, Test, print_always, print_metrics
from gtree.cli.flags import given, with_settings
from gtree.support.registry import TASKS


@with_settings()
def train(
    task: Annotated[
        str, typer.Argument(help=f"One of {', '.join(TASKS.references)}; or a task from --plugin.")
    ],
    data: DataName,
    out: Annotated[Path, typer.Option(help="The folder for the model.")],
    dev: Dev = None,
    test: Test = None,
    overwrite: Overwrite = False,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Continue the interrupted run in --out, if there is one."),
    ] = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train a model, and save it as it was at its best dev epoch.

    For the flags of a task and its model, run: gtree train TASK --help
    """
    from gtree.training import run

    options: dict[str, Any] = given(settings) | {
        "out": out,
        "overwrite": overwrite,
        "resume": resume,
    }
    record = run.train(task, data, dev=dev, test=test, **options).record
    context = {key: record[key] for key in ("best_epoch", "always") if key in record}
    print_metrics(record["metrics"], as_json=as_json, task=task, **context)
    if "always" in record and not as_json:
        print_always(record["always"], "dev ")
