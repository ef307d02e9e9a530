"""``gtree evaluate``"""

from typing import Annotated

import typer

from gtree.cli.common import Cpu, Folder, Json, open_model, print_metrics


def evaluate(
    folder: Folder,
    data: Annotated[str, typer.Argument(help="A labelled file, a folder, or a data set's name.")],
    split: Annotated[str, typer.Option(help="The split of a folder or data set.")] = "test",
    as_json: Json = False,
    cpu: Cpu = False,
) -> None:
    """Score a model on labelled data."""
    from gtree.training.data import load_examples

    model = open_model(folder, cpu=cpu)
    examples = load_examples(type(model), data, split, model.encoder.config.pipeline)
    print_metrics(model.evaluate(examples), as_json=as_json, examples=len(examples))
