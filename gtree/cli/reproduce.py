"""``gtree reproduce``"""

from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import Json, Overwrite, print_metrics


def reproduce(
    recipe: Annotated[
        str | None, typer.Argument(help="The experiment's name. Leave it out to list them all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The random seed.")] = 0,
    epochs: Annotated[
        int | None, typer.Option(help="Train this many epochs, in place of the recipe's number.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model in this folder.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Continue the interrupted run in --out, if there is one."),
    ] = False,
) -> None:
    """Run a published experiment, and print its scores at the best dev epoch."""
    from gtree.training.recipes import all_recipes

    recipes = all_recipes()
    if recipe is None:
        for name, entry in recipes.items():
            print(f"{name:<{max(map(len, recipes))}}  {entry.description}")
        return
    if recipe not in recipes:
        raise ValueError(f"The recipes are {', '.join(recipes)}; got {recipe!r}.")
    if resume and out is None:
        raise ValueError("A run resumes from its folder: name one with --out.")
    changes: dict[str, Any] = {} if epochs is None else {"epochs": epochs}
    changes |= {"resume": True} if resume else {}
    metrics = recipes[recipe].run(seed=seed, out=out, overwrite=overwrite, **changes)
    print_metrics(metrics, as_json=as_json, recipe=recipe, seed=seed)
