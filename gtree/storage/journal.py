"""What a run keeps in its model folder as it goes: a checkpoint and a log of metrics."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gtree.storage import migrations
from gtree.storage.folder import CHECKPOINT, LOG, load
from gtree.storage.saving import WAITING_LOG, replace_model
from gtree.support.files import PathLike, write_whole
from gtree.support.folders import current
from gtree.tasks import TASKS, Task

FORMAT = "gtree-checkpoint"
VERSION = 1

_AFRESH = "start afresh with --overwrite"


class Checkpoint(NamedTuple):
    """The state from which a run can resume."""

    tensors: dict[str, Tensor]
    values: dict[str, Any]
    """JSON values, among them the model's ``record``."""


class Journal:
    """Writes a run's checkpoints, log and model to a folder, and to TensorBoard, if given those.

    The caller has claimed the folder. A model of another run stays in it, with its log, until this
    run has finished.
    """

    def __init__(self, folder: PathLike | None = None, tensorboard: str | None = None) -> None:
        self.folder = None if folder is None else Path(folder)
        self._spares_model = folder is not None and Path(folder, "model.json").exists()
        self._board: Any = None if tensorboard is None else _summary_writer(tensorboard)

    def recall(
        self, record: dict[str, Any], defaults: dict[str, Any], *, overwrite: bool, **parts: Any
    ) -> Checkpoint | None:
        """Return the checkpoint to resume from, or ``None``. For a finished run, its final weights.

        Args:
            record: The new run's record. The earlier run must have had the same data and settings.
            defaults: Each setting's default, for a run that is older than the setting.
            overwrite: Return ``None`` instead of raising, if the runs differ.
            **parts: The user's ``layer`` and ``transform``, as for ``gtree.load``.
        """
        if self.folder is None:
            return None
        try:
            start = _recall(self.folder, record, defaults, parts)
        except ValueError:
            if overwrite:
                return None
            raise
        if start is not None and _holds_earlier_epoch(self.folder, start.values["record"]):
            self._spares_model = False
        return start

    def keep(self, checkpoint: Checkpoint) -> None:
        if self.folder is not None:
            values = json.dumps(checkpoint.values)
            tensors = {key: t.detach().cpu().contiguous() for key, t in checkpoint.tensors.items()}
            notes = {"format": FORMAT, "version": str(VERSION), "values": values}
            notes["sha256"] = _checksum(tensors, values)
            write_whole(self.folder / CHECKPOINT, save(tensors, notes))

    def log(self, record: dict[str, Any]) -> None:
        """Bring the log up to date: a line for each epoch, and at the end one for the best."""
        lines = _log_lines(record)
        if self.folder is not None and not record.get("finished"):  # Its last comes with the model.
            write_whole(self.folder / (WAITING_LOG if self._spares_model else LOG), _jsonl(lines))
        if self._board is not None:
            step = lines[-1].get("epoch", record["best_epoch"])
            for name, value in lines[-1].items():
                if name.startswith("test." if record.get("finished") else ("loss", "dev.")):
                    self._board.add_scalar(name.replace(".", "/", 1), value, step)
            if len(record["history"]) == 1 and not record.get("finished"):
                rows = (f"    {k} = {json.dumps(v)}" for k, v in record["settings"].items())
                self._board.add_text("settings", "\n".join(rows), 0)
            if record.get("finished"):
                self._add_hparams(record)
            self._board.close()  # It opens again for the next value.

    def _add_hparams(self, record: dict[str, Any]) -> None:
        """For TensorBoard's table of runs, which takes only numbers and strings."""
        settings = {
            name: value if isinstance(value, int | float | str) else json.dumps(value)
            for name, value in record["settings"].items()
        }
        best = {f"best/{name}": value for name, value in record["metrics"].items()}
        self._board.add_hparams(settings, best, run_name=".")

    def save(self, model: Task) -> bool:
        """Save the model, unless it is unfinished and would replace another. Return whether it did.

        A finished model takes the place of the checkpoint.
        """
        is_finished = model.record.get("finished", False)
        if self.folder is None or (self._spares_model and not is_finished):
            return False
        log = {LOG: _jsonl(_log_lines(model.record))}
        replace_model(model, self.folder, add=log, keep=() if is_finished else [CHECKPOINT])
        return True


def recorded(folder: PathLike) -> dict[str, Any] | None:
    """The record of the run in a folder, if there is one."""
    path = current(folder)
    try:
        if (path / CHECKPOINT).exists():
            with safe_open(path / CHECKPOINT, "pt") as stored:
                record = json.loads(stored.metadata()["values"])["record"]
        else:
            record = _record_of_model(path)
        return record if "lr" in record["settings"] else None
    except (OSError, SafetensorError, LookupError, TypeError, ValueError):
        return None  # Journal.recall reads it again, and reports what is wrong.


def _record_of_model(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "model.json").read_bytes())["training"]


def _holds_earlier_epoch(folder: Path, record: dict[str, Any]) -> bool:
    """Whether the model in the folder is what the run with this record saved when it stopped."""
    try:
        saved = _record_of_model(folder)
        history = json.dumps(record["history"][: len(saved["history"])])  # A score may be NaN.
        return not saved.get("finished") and history == json.dumps(saved["history"])
    except (OSError, LookupError, TypeError, ValueError):
        return False


def _log_lines(record: dict[str, Any]) -> list[dict[str, Any]]:
    lines = list(record["history"])
    if record.get("finished"):
        lines.append({"best_epoch": record["best_epoch"], **record["metrics"]})
    return lines


def _jsonl(lines: list[dict[str, Any]]) -> bytes:
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def _recall(
    folder: Path, record: dict[str, Any], defaults: dict[str, Any], parts: dict[str, Any]
) -> Checkpoint | None:
    if (folder / CHECKPOINT).exists():
        checkpoint = _read(folder / CHECKPOINT)
    elif (folder / "model.json").exists():
        model = load(folder, **parts)
        checkpoint = Checkpoint(model.state_dict(), {"record": model.record})
    else:
        return None
    old = migrations.with_todays_digest(checkpoint.values["record"], record)
    stopped = (folder / CHECKPOINT).exists() or not old.get("finished")
    may_differ = {"processes", "backend", "checkpoint_every", "tensorboard"}
    if stopped:
        may_differ |= {"epochs", "patience"}
    settings = migrations.settings_of_run(old, TASKS[record["task"]], defaults)
    for name, value in record["settings"].items():
        if name not in may_differ and (before := settings.get(name, value)) != value:
            raise ValueError(
                f"The {'stopped' if stopped else 'finished'} run in {folder} had {name} = "
                f"{before!r}, not {value!r}. Give its settings, or {_AFRESH}."
            )
    others = {"task": "another task", "data": "other data", "world_size": "more or fewer processes"}
    for name, what in others.items():
        if old.get(name) != record[name]:
            raise ValueError(f"The run in {folder} had {what}. Give the same, or {_AFRESH}.")
    if len(old["history"]) > record["settings"]["epochs"]:
        raise ValueError(f"The run in {folder} has done {len(old['history'])} epochs already.")
    return checkpoint if (folder / CHECKPOINT).exists() or old.get("finished") else None


def _read(file: Path) -> Checkpoint:
    try:
        with safe_open(file, "pt") as stored:
            notes, names = stored.metadata(), stored.keys()
            tensors = {name: stored.get_tensor(name).clone() for name in names}
        if notes["format"] == FORMAT and int(notes["version"]) > VERSION:
            raise ValueError(
                f"{file} has format version {notes['version']}, and this gtree reads up to "
                f"{VERSION}. Upgrade gtree."
            )
        if notes["sha256"] == _checksum(tensors, notes["values"]):
            return Checkpoint(tensors, migrations.upgrade_checkpoint(json.loads(notes["values"])))
    except (OSError, SafetensorError, KeyError, TypeError):
        pass
    raise ValueError(f"{file} is damaged, so the run cannot go on: {_AFRESH}.")


def _checksum(tensors: dict[str, Tensor], values: str) -> str:
    digest = hashlib.sha256(values.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().ravel().data)
    return digest.hexdigest()


def _summary_writer(folder: str) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise ValueError("TensorBoard is missing. Get it with: pip install tensorboard") from None
    return SummaryWriter(os.fspath(folder))
