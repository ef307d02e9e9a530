"""Gives a command one flag for each training setting. Help shows one task's flags, by group."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from gtree.support.options import declared
from gtree.support.registry import TASKS
from gtree.training.options import GENERAL

Command = TypeVar("Command", bound=Callable[..., None])


def with_settings(
    *, but: Collection[str] = (), defaults: Mapping[str, Any] | None = None, only_with: str = ""
) -> Callable[[Command], Command]:
    """Return a decorator that gives a command one flag for each training setting.

    The command receives the flags as ``**settings``, with ``None`` for a flag that is not given.
    The decorator adds the settings that all tasks share. The tasks' own settings are added when the
    command runs, if it is registered with the class :class:`WithSettings`.

    Args:
        but: The settings that get no flag.
        defaults: The command's own defaults, to show in its help.
        only_with: Leave out the tasks that lack this setting.
    """

    def add(command: Command) -> Command:
        def for_tasks(arguments: Sequence[str]) -> Any:
            groups, shown = _groups(arguments, only_with)
            return _with_flags(command, groups, but, shown | dict(defaults or {}))

        general = _with_flags(command, GENERAL, but, defaults or {})
        general.for_tasks = for_tasks
        return general

    return add


class WithSettings(TyperCommand):
    """A command whose flags depend on the task that its arguments name."""

    def make_context(
        self, info_name: Any, args: list[str], parent: Any = None, **extra: Any
    ) -> Any:
        if args == ["--help"] and "task" in (p.name for p in self.params if p.required):
            return super().make_context(info_name, args, parent, **extra)  # It loads no torch.
        app = typer.Typer(add_completion=False)
        app.command(self.name)(self.callback.for_tasks(args))  # type: ignore[union-attr]
        return typer.main.get_command(app).make_context(info_name, args, parent, **extra)


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keep only the settings whose flags were given."""
    return {name: value for name, value in settings.items() if value is not None}


def _groups(arguments: Sequence[str], only_with: str) -> tuple[list[Any], dict[str, Any]]:
    """Return the groups of settings that get flags, and the named task's defaults.

    Help lists only the named task's flags. A real run accepts every task's flags, so that training
    can explain why one of them does not apply.
    """
    from gtree.training.settings import groups_of, used_by

    tasks = [task for task in TASKS.values() if not only_with or only_with in used_by(task)]
    named = [task for word in arguments for task in tasks if task.name == word][:1]
    listed = named if named and "--help" in arguments else named + tasks
    of_tasks = [group for task in listed for group in groups_of(task)]
    return [*of_tasks, *GENERAL], dict(named[0].defaults) if named else {}


def _with_flags(
    command: Any, groups: Sequence[Any], but: Collection[str], defaults: Mapping[str, Any]
) -> Any:
    @wraps(command)
    def flagged(*args: Any, **kwargs: Any) -> None:
        command(*args, **kwargs)

    signature, flags = inspect.signature(command), dict[str, inspect.Parameter]()
    for group in groups:
        for field in declared(group):
            if field.name not in but and field.name not in signature.parameters:
                flags.setdefault(field.name, _flag(field, group.title, defaults))
    parameters = [*list(signature.parameters.values())[:-1], *flags.values()]
    vars(flagged)["__signature__"] = signature.replace(parameters=parameters)
    return flagged


def _flag(field: Any, title: str, defaults: Mapping[str, Any]) -> inspect.Parameter:
    name, default = field.name, defaults.get(field.name, field.default)
    option = typer.Option(
        help=field.metadata.get("help"),
        show_default=False if default is None or default is False else str(default),
        rich_help_panel=title,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,  # Some defaults depend on the flags that are given.
        annotation=Annotated[field.metadata.get("flag") or field.type, option],
    )
