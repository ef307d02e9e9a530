"""``gtree reproduce``"""

from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import Json, Overwrite, print_metrics
from gtree.training import RECIPES


def reproduce(
    recipe: Annotated[str | None, typer.Argument(help="Leave it out to list the recipes.")] = None,
    seed: Annotated[int, typer.Option(help="The run's seed.")] = 0,
    epochs: Annotated[int | None, typer.Option(help="In place of the recipe's number.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model in this folder.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a published experiment, and print its scores at the best dev epoch."""
    if recipe is None:
        for name, entry in RECIPES.items():
            print(f"{name:<{max(map(len, RECIPES))}}  {entry.description}")
        return
    if recipe not in RECIPES:
        raise ValueError(f"The recipes are {', '.join(RECIPES)}; got {recipe!r}.")
    changes = {} if epochs is None else {"epochs": epochs}
    metrics = RECIPES[recipe].run(seed=seed, out=out, overwrite=overwrite, **changes)
    print_metrics(metrics, as_json=as_json, recipe=recipe, seed=seed)
