"""Options and output that several commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gtree.tasks import Task

Folder = Annotated[Path, typer.Argument(help="A model folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out.")]
Cpu = Annotated[bool, typer.Option("--cpu", help="Use the CPU even if there is a GPU.")]


def open_model(folder: Path, *, cpu: bool) -> "Task":
    import torch

    from gtree.training.folder import load

    return load(folder, device="cuda" if torch.cuda.is_available() and not cpu else "cpu")


def print_metrics(metrics: Mapping[str, float], *, as_json: bool, **context: Any) -> None:
    from gtree.io.progress import is_first_process

    if not is_first_process():
        return
    if as_json:
        print(json.dumps({**context, "metrics": metrics}))
        return
    width = max(map(len, metrics))
    for name, value in metrics.items():
        print(f"{name:<{width}}  {value:.4f}")


def print_answer(model: "Task", answer: dict[str, Any]) -> None:
    from gtree.io.progress import printable

    print("\t".join(map(printable, model.describe(answer))))
    for phrase in answer.get("phrases", ()):
        print("", *map(printable, model.describe(phrase)), sep="\t")
