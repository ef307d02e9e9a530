"""A flag for each training setting."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Annotated, Any, TypeVar

import typer

from gtree.training.settings import READING, TASK_DEFAULTS, Settings

Command = TypeVar("Command", bound=Callable[..., None])


def with_settings(
    *, but: Collection[str] = (), defaults: Mapping[str, Any] | None = None
) -> Callable[[Command], Command]:
    """The command takes them as ``**settings``. One that is not given is ``None``."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        flags = (_flag(f, defaults or {}) for f in fields(Settings) if f.name not in but)
        parameters = [*list(signature.parameters.values())[:-1], *flags]
        vars(command)["__signature__"] = signature.replace(parameters=parameters)
        return command

    return add


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _flag(field: Any, defaults: Mapping[str, Any]) -> inspect.Parameter:
    name = field.name
    others = [f"{task}: {own[name]}" for task, own in TASK_DEFAULTS.items() if name in own]
    shown = "; ".join(map(str, [defaults[name]] if name in defaults else [field.default, *others]))
    only_on = field.default is False and not others
    option = typer.Option(
        *([f"--{name.replace('_', '-')}"] if only_on else []),
        help=field.metadata["help"],
        show_default=False if field.default is None or only_on else shown,
        rich_help_panel="Files" if name in READING else "Settings",
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,  # Some defaults depend on the flags that are given.
        annotation=Annotated[field.type, option],
    )
