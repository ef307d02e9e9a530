"""Model folders: safetensors plus versioned JSON. docs/model-folders.md gives the format."""

import hashlib
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, load_model, save_file, save_model

from gtree.encoders.layers import own_factory
from gtree.io.text.parsers import is_model_folder
from gtree.io.text.vectors import WordVectors
from gtree.nn import PretrainedEncoder
from gtree.nn.pretrained import MissingPackageError
from gtree.storage.migrations import MODEL_VERSION, reading_version, upgrade_description
from gtree.storage.own_code import MissingCodeError, origins, own_parts
from gtree.support.files import PathLike
from gtree.support.folders import current
from gtree.support.version import VERSION
from gtree.tasks import TASKS, Encoder, Task, TreeEncoder, WordEncoder
from gtree.tasks.types import Layer, Transforms
from gtree.transforms import Vocabulary

FORMAT = "gtree-model"

OWN_PARSER = "./parser"
"""The stored ``pipeline`` of a model whose folder holds a copy of a parser that gtree trained."""

CHECKPOINT, LOG = "checkpoint.safetensors", "log.jsonl"

_MODEL = {"model.json", "model.safetensors", "vocabulary.json"}
_MODEL |= {"vectors.json", "vectors.safetensors", "encoder", "parser"}
_EDITABLE = ("pipeline", "no_text")
"""What a user may change in model.json, as when a pipeline's folder has moved."""

FOLDERS = WeakKeyDictionary[Task, Path]()
"""The folder that each model was loaded from or saved in, which an export must not replace."""


def model_files() -> set[str]:
    """The names that the entries of a model may have, apart from the files of its run."""
    return _MODEL | {f"{name}.json" for task in TASKS.values() for name in task.head_files}


def load(
    folder: PathLike,
    *,
    device: str | torch.device = "cpu",
    layer: Layer | None = None,
    transform: Transforms | None = None,
) -> Task:
    """Load a trained model from its folder. The model's ``predict`` takes raw text.

    A folder holds no code, and never makes gtree import any. If you trained with a layer or a
    transform of your own, pass it again.

    Args:
        folder: The folder that ``gtree.train(..., out=folder)`` wrote.
        device: The device to put the model on.
        layer: Your layer's class or factory, or its place, as in ``"cells.py:Name"``.
        transform: The transforms of training. Leave it out if all of them were gtree's own.

    Example::

        gtree.train("classify", "datasets/samples/reviews.csv", epochs=1, out="model")
        (answer,) = gtree.load("model").predict(["The soup was wonderful."])
        print(list(answer))  # ['text', 'label', 'probabilities']
    """
    layer = own_factory(layer) or layer
    path = current(folder)
    if not (path / "model.json").is_file():
        has_stopped = (path / CHECKPOINT).exists()
        hint = " Its run stopped early: train again with --resume." if has_stopped else ""
        raise ValueError(f"{path} is not a model folder: it has no model.json.{hint}")
    try:
        description = _read_json(path / "model.json")
        if description["format"] != FORMAT:
            raise ValueError("model.json was not written by gtree")
        if description["version"] <= MODEL_VERSION:
            _verify(path, description)
            with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's seed alone.
                model = _read(path, upgrade_description(description), layer, transform)
            FOLDERS[model] = Path(folder).resolve()
            return model.to(device).eval()
    except (MissingPackageError, MissingCodeError):
        raise
    except (OSError, LookupError, TypeError, ValueError, SafetensorError, _BadWeights) as error:
        cause = f"the entry {error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"The model folder {path} is damaged: {cause}") from None
    raise ValueError(
        f"{path} has format version {description['version']}, and this gtree reads up to "
        f"{MODEL_VERSION}. Upgrade gtree."
    )


class _BadWeights(Exception):
    pass


def write_model(model: Task, path: Path) -> None:
    """Write a model's files into an empty folder."""
    words = model.encoder.words if isinstance(model.encoder, WordEncoder | TreeEncoder) else None
    save_model(model, str(path / "model.safetensors"))
    for name in model.head_files:
        _write_json(path / f"{name}.json", model.head[name])
    description: dict[str, Any] = {
        "format": FORMAT,
        "version": MODEL_VERSION,
        "gtree": VERSION,
        "task": model.name,
        **origins(model),
        "encoder": asdict(model.encoder.config),
        "head": {key: value for key, value in model.head.items() if key not in model.head_files},
        "vectors": words is not None and words.vectors is not None,
        "sha256": _checksum(path / "model.safetensors"),
        **{f"{name}_sha256": _checksum(path / f"{name}.json") for name in model.head_files},
        "training": model.record,
    }
    if words is not None:
        _write_json(path / "vocabulary.json", words.vocabulary.to_dict())
    if words is not None and words.vectors is not None:
        _write_json(path / "vectors.json", words.vectors.words)
        tensors = {"table": words.vectors.table.contiguous(), "rows": words.vectors.rows}
        save_file(tensors, path / "vectors.safetensors")
    if model.encoder.pretrained is not None:
        model.encoder.pretrained.describe(path / "encoder")
    if is_model_folder(model.encoder.pipeline):
        of_runs = shutil.ignore_patterns(".*", CHECKPOINT, "log*.jsonl")
        shutil.copytree(current(model.encoder.pipeline), path / "parser", ignore=of_runs)
        description["encoder"]["pipeline"] = OWN_PARSER
    description["checksums"] = _checksums(path, description)
    _write_json(path / "model.json", description, indent=2)
    for file in filter(Path.is_file, path.rglob("*")):
        shutil.copymode(path / "model.json", file)  # safetensors ignores the umask.


def _verify(path: Path, description: dict[str, Any]) -> None:
    """Refuse a folder that differs from any checksum that it has."""
    if description.get("sha256") not in (None, _checksum(path / "model.safetensors")):
        raise ValueError("model.safetensors has changed")
    actual = _checksums(path, description)
    for name, checksum in description.get("checksums", {}).items():
        if actual.get(name) != checksum:
            raise ValueError(f"{name} is missing or has changed")


def _read(path: Path, description: dict[str, Any], layer: Any, transform: Any) -> Task:
    if description["task"] not in TASKS and description["own_task"]:
        raise MissingCodeError(
            f"{path} holds a model of the task {description['task']!r}, which is not registered. "
            "Import the code that registers it first, or name its file with gtree --plugin."
        )
    kind, head = TASKS[description["task"]], description["head"]
    parts = own_parts(path, description, layer, transform)
    for name in [name for name in kind.head_files if name not in head]:  # Or a migration gave it.
        if description[f"{name}_sha256"] != _checksum(path / f"{name}.json"):
            raise ValueError(f"{name}.json has changed")
        head[name] = _read_json(path / f"{name}.json")
    model = kind.build(_read_encoder(kind.encoder_type, path, description, parts), **head)
    try:
        with reading_version(description["version"], model):
            load_model(model, path / "model.safetensors")
    except RuntimeError:
        if "layer" in parts or description["registered_layer"]:
            raise MissingCodeError(
                f"The weights in {path} do not fit this layer. It was trained with "
                f"{description['encoder']['layer']}: pass that one, as it was then."
            ) from None
        raise _BadWeights("model.safetensors does not fit model.json") from None
    model.record = dict(description["training"])
    return model


def _read_encoder(
    kind: type[Encoder], path: Path, description: dict[str, Any], parts: dict[str, Any]
) -> Encoder:
    values = description["encoder"]
    if values.get("pipeline") == OWN_PARSER:
        values = values | {"pipeline": os.fspath((path / OWN_PARSER).resolve(strict=True))}
    config = kind.config_type(**values)
    if not issubclass(kind, WordEncoder | TreeEncoder):
        return kind(config)  # type: ignore[call-arg]
    vectors = None
    if description["vectors"]:
        words = _read_json(path / "vectors.json")
        vectors = WordVectors(words, **load_file(path / "vectors.safetensors"))
    vocabulary = Vocabulary(**_read_json(path / "vocabulary.json"))
    if config.encoder is not None:
        place = os.fspath((path / "encoder").resolve(strict=True))  # Never a name on the hub.
        parts["pretrained"] = PretrainedEncoder(place, freeze=not config.fine_tune, weights=False)
    return kind(config, vocabulary, vectors, **parts)


def _write_json(path: Path, value: Any, indent: int | None = None) -> None:
    path.write_text(json.dumps(value, indent=indent), encoding="utf-8")


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON: {error}") from None


def _checksums(path: Path, description: dict[str, Any]) -> dict[str, str]:
    """Checksums of all but the weights that affects answers. JSON's layout does not count."""
    config = {key: value for key, value in description["encoder"].items() if key not in _EDITABLE}
    values = {
        "the 'head' in model.json": description["head"],
        "the 'encoder' in model.json": config,
    }
    checksums = {}
    for file in (*path.glob("vocabulary.json"), *path.glob("vectors.*"), *path.glob("encoder/*")):
        name = file.relative_to(path).as_posix()
        if file.suffix == ".json":
            values[name] = _read_json(file)
        elif file.is_file():
            checksums[name] = _checksum(file)
    for name, value in values.items():
        text = json.dumps(json.loads(json.dumps(value)), sort_keys=True)  # Keys become strings.
        checksums[name] = hashlib.sha256(text.encode()).hexdigest()
    return checksums


def _checksum(file: Path) -> str:
    with open(file, "rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
