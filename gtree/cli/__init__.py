"""The ``gtree`` command. Each command imports torch only when it runs, so help is instant."""

import os
import sys
import warnings
from typing import Annotated

import typer

from gtree import __version__
from gtree.cli.check import check
from gtree.cli.compare import compare
from gtree.cli.demo import demo
from gtree.cli.embed import embed
from gtree.cli.evaluate import evaluate
from gtree.cli.export import export
from gtree.cli.facts import facts
from gtree.cli.flags import WithSettings
from gtree.cli.predict import predict
from gtree.cli.reproduce import reproduce
from gtree.cli.shard import shard
from gtree.cli.show import show
from gtree.cli.train import train
from gtree.support.registry import import_place

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_COMMANDS = (
    *(demo, check, train, evaluate, predict, embed),
    *(compare, show, export, facts, reproduce, shard),
)
for _command in _COMMANDS:
    app.command(cls=WithSettings if _command in (train, compare) else None)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gtree {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    plugin: Annotated[
        list[str] | None,
        typer.Option(help="A Python file or module that adds tasks, layers, formats or data sets."),
    ] = None,
    debug: Annotated[bool, typer.Option("--debug", help="Show an error's traceback.")] = False,
) -> None:
    """Train and run neural networks over trees and DAGs. Start with: gtree demo"""
    for place in plugin or ():
        import_place(place)


def main() -> None:
    """Run a command. Bad input ends it with one message and no traceback."""
    # PyG calls it on import, and from torch 2.14 every command would begin with the warning.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    if debug := "--debug" in sys.argv[:end]:  # It may stand after the command too.
        sys.argv.remove("--debug")
    try:
        app(prog_name="gtree")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError) as error:
        if debug:
            raise
        from gtree.support.progress import printable

        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(1)
