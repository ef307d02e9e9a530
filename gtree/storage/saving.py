"""Puts a model into a folder, without destroying anything unasked."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from safetensors import SafetensorError

from gtree.storage.folder import CHECKPOINT, FOLDERS, LOG, model_files, write_model
from gtree.support.files import PathLike
from gtree.support.folders import claimed, replacing_files
from gtree.tasks import Task

WAITING_LOG = "log.unfinished.jsonl"
"""The log of a run while the folder still holds an earlier model, with its own log."""

RUN_FILES = CHECKPOINT, LOG, WAITING_LOG


def is_part_of_model(name: str) -> bool:
    """Whether gtree writes an entry of this name to model folders."""
    return name in RUN_FILES or name in model_files()


def check_target(folder: PathLike, *, overwrite: bool, resume: bool = False) -> None:
    """Refuse a folder in which saving would destroy something."""
    names = {entry.name for entry in Path(folder).glob("[!.]*") if not _is_tensorboard(entry)}
    overwrite |= resume and bool(names & {"model.json", CHECKPOINT})  # The run then checks those.
    holds_model = names & {"model.safetensors", CHECKPOINT}
    if foreign := [name for name in names if not (holds_model and is_part_of_model(name))]:
        raise ValueError(
            f"{os.fspath(folder)} holds {min(foreign)}, which is no part of a model. "
            "Choose a new or empty folder."
        )
    if CHECKPOINT in names and not overwrite:
        raise ValueError(
            f"{os.fspath(folder)} holds a run that stopped early. Go on with --resume, or start "
            "afresh with --overwrite (resume=True or overwrite=True in Python)."
        )
    if names and not overwrite:
        raise ValueError(
            f"{os.fspath(folder)} already holds a model. Choose another folder, or replace it "
            "with --overwrite (overwrite=True in Python)."
        )


def save(model: Task, folder: PathLike, *, overwrite: bool = False) -> None:
    """Write a model folder, unless that would destroy something."""
    with claimed(folder):
        check_target(folder, overwrite=overwrite)
        replace_model(model, folder)


def replace_model(
    model: Task,
    folder: PathLike,
    *,
    add: Mapping[str, bytes | Path] | None = None,
    keep: Collection[str] = (),
) -> None:
    """Replace the model in a folder that the caller has claimed, and the files of its run.

    Args:
        model: The new model.
        folder: The folder.
        add: Further files, or folders to copy, by name, which arrive together with the model.
        keep: The names of the run's files that stay.
    """
    try:
        with replacing_files(
            folder, lambda name: is_part_of_model(name) and name not in keep
        ) as new:
            write_model(model, new)
            for name, content in (add or {}).items():
                if isinstance(content, Path):
                    shutil.copytree(content, new / name, copy_function=shutil.copyfile)
                else:
                    (new / name).write_bytes(content)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OSError(f"The model cannot be saved in {os.fspath(folder)}: {cause}.") from None
    FOLDERS[model] = Path(folder).resolve()


def _is_tensorboard(entry: Path) -> bool:
    files = [file for file in (entry, *entry.rglob("*")) if file.is_file()]
    return bool(files) and all(file.name.startswith("events.out.tfevents") for file in files)
