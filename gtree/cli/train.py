"""``gtree train``"""

import inspect
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import Json, Overwrite, print_metrics
from gtree.training import Settings
from gtree.training.settings import TASK_DEFAULTS


def train(
    task: Annotated[str, typer.Argument(help="classify, relate or slots.")],
    data: Annotated[
        str,
        typer.Argument(
            help="A table, CoNLL-U or bracket file; a folder of shards, or of train, dev and test "
            "files; or sst, sst-binary, sst-dependency, sick, ewt or gsd."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the model.")],
    dev: Annotated[str | None, typer.Option(help="Data that picks the best epoch.")] = None,
    test: Annotated[str | None, typer.Option(help="Data that is scored at the end.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train a model, and save it as it was at its best dev epoch."""
    from gtree.training import run

    settings = {name: value for name, value in settings.items() if value is not None}
    model = run.train(task, data, dev=dev, test=test, out=out, overwrite=overwrite, **settings)
    record = model.record
    print_metrics(record["metrics"], as_json=as_json, task=task, best_epoch=record["best_epoch"])


def _with_a_flag_for_each_setting(signature: inspect.Signature) -> inspect.Signature:
    parameters = list(signature.parameters.values())[:-1]
    for field in fields(Settings):
        names = [f"--{field.name.replace('_', '-')}"] if field.default is False else []
        others = (
            f"{task}: {d[field.name]}" for task, d in TASK_DEFAULTS.items() if field.name in d
        )
        default = "; ".join([str(field.default), *others])
        option = typer.Option(
            *names,
            help=field.metadata["help"],
            show_default=False if field.default is None or names else default,
            rich_help_panel="Settings",
        )
        annotation = Annotated[field.type, option]  # type: ignore[name-defined]
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,  # Some defaults depend on the flags that are given.
                annotation=annotation,
            )
        )
    return signature.replace(parameters=parameters)


vars(train)["__signature__"] = _with_a_flag_for_each_setting(inspect.signature(train))
