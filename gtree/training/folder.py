"""Model folders: safetensors plus versioned JSON. docs/model-folders.md gives the format."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, load_model, save_file, save_model

from gtree import __version__
from gtree.io.text import PathLike
from gtree.io.vectors import WordVectors
from gtree.tasks import TASKS, EncoderConfig, Task
from gtree.transforms import Vocabulary

FORMAT = "gtree-model"
VERSION = 1

_FILES = {"model.json", "model.safetensors", "vocabulary.json"}
_FILES |= {"vectors.json", "vectors.safetensors"}


def check_target(folder: PathLike, *, overwrite: bool) -> None:
    """Refuse a place where saving would fail, or would destroy something."""
    path = Path(folder).resolve()
    above = next(parent for parent in (*path.parents, path) if parent.exists())
    if path.is_file() or not above.is_dir() or not os.access(above, os.W_OK):
        raise ValueError(f"A model folder cannot be written at {os.fspath(folder)}.")
    names = set(os.listdir(path)) if path.exists() else set()
    if names - _FILES:
        raise ValueError(
            f"{os.fspath(folder)} holds {min(names - _FILES)}, which is no part of a model. "
            "Choose a new or empty folder."
        )
    if names and not overwrite:
        raise ValueError(
            f"{os.fspath(folder)} already holds a model. Choose another folder, or replace it "
            "with --overwrite (overwrite=True in Python)."
        )


def save(model: Task, folder: PathLike, *, overwrite: bool = False) -> None:
    """Write a model beside ``folder``, and rename it into place once it is complete."""
    check_target(folder, overwrite=overwrite)
    target = Path(folder).resolve()
    scratch, old = (target.with_name(f".{target.name}.{uuid4().hex}.{k}") for k in ("part", "old"))
    scratch.mkdir(parents=True)
    try:
        _write(model, scratch)
        if target.exists():
            target.rename(old)
        scratch.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for leftover in (scratch, old):
            shutil.rmtree(leftover, ignore_errors=True)


def load(folder: PathLike, *, device: str | torch.device = "cpu") -> Task:
    """Open a model folder. The model's ``predict`` takes raw text."""
    path = Path(folder)
    if not (path / "model.json").is_file():
        raise ValueError(f"{path} is not a model folder: it has no model.json.")
    try:
        description = _read_json(path / "model.json")
        if description["format"] != FORMAT:
            raise ValueError("model.json was not written by gtree")
        if description["version"] <= VERSION:
            with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's seed alone.
                model = _read(path, description)
            return model.to(device).eval()
    except (OSError, LookupError, TypeError, ValueError, SafetensorError, _BadWeights) as error:
        cause = f"the entry {error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"The model folder {path} is damaged: {cause}") from None
    raise ValueError(
        f"{path} has format version {description['version']}, and this gtree reads up to "
        f"{VERSION}. Upgrade gtree."
    )


class _BadWeights(Exception):
    pass


def _write(model: Task, path: Path) -> None:
    words = model.encoder.words
    description = {
        "format": FORMAT,
        "version": VERSION,
        "gtree": __version__,
        "task": model.name,
        "encoder": asdict(model.encoder.config),
        "head": model.head,
        "vectors": words.vectors is not None,
        "training": model.record,
    }
    _write_json(path / "model.json", description, indent=2)
    _write_json(path / "vocabulary.json", words.vocabulary.to_dict())
    save_model(model, str(path / "model.safetensors"))
    if words.vectors is not None:
        _write_json(path / "vectors.json", words.vectors.words)
        tensors = {"table": words.vectors.table.contiguous(), "rows": words.vectors.rows}
        save_file(tensors, path / "vectors.safetensors")
    for file in path.iterdir():
        shutil.copymode(path / "model.json", file)  # safetensors ignores the umask.
        with open(file, "rb+") as written:
            os.fsync(written.fileno())


def _read(path: Path, description: dict[str, Any]) -> Task:
    vectors = None
    if description["vectors"]:
        words = _read_json(path / "vectors.json")
        vectors = WordVectors(words, **load_file(path / "vectors.safetensors"))
    vocabulary = Vocabulary(**_read_json(path / "vocabulary.json"))
    kind = TASKS[description["task"]]
    encoder = kind.encoder_type(EncoderConfig(**description["encoder"]), vocabulary, vectors)
    model = kind(encoder, **description["head"])
    try:
        load_model(model, path / "model.safetensors")
    except RuntimeError:
        raise _BadWeights("model.safetensors does not fit model.json") from None
    model.record = description["training"]
    return model


def _write_json(path: Path, value: Any, indent: int | None = None) -> None:
    path.write_text(json.dumps(value, indent=indent), encoding="utf-8")


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path.name} is not JSON: {error}") from None
