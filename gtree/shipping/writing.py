"""``gtree.export``"""

import os
import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gtree.io.text.parsers import is_model_folder, load_parser
from gtree.shipping.private import is_address_or_number
from gtree.shipping.small import made_small, save_small
from gtree.storage import migrations, rare_words
from gtree.storage.folder import FOLDERS, load
from gtree.storage.saving import check_target, is_part_of_model
from gtree.support.files import PathLike, write_whole
from gtree.support.folders import claimed, replacing_files
from gtree.support.progress import note, quietly
from gtree.tasks import Task
from gtree.training.data import Source, has_split, is_named, load_examples, read_as
from gtree.training.settings import READING, Settings
from gtree.training.splitting import hold_out, key_of_run

DEFAULT_VECTORS = 40_000

_OF_AN_ENCODER = re.compile(
    r"model.*\.safetensors(\.index\.json)?|merges\.txt|(spiece|sentencepiece\.bpe)\.model"
    r"|(vocab|tokenizer|tokenizer_config|special_tokens_map|added_tokens)\.(json|txt|model)"
)
"""The files of an earlier encoder that transformers would read together with the new one's."""


def export(
    model: Task | PathLike,
    out: PathLike,
    *,
    form: str = "folder",
    vectors: int | None = None,
    dev: Source | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a trained model for others to use: as a small folder, as ONNX, or only its encoder.

    An export holds no local path, and no word that only one training text has, unless the
    pretrained vectors have it too.

    Args:
        model: A model from ``gtree.train`` or ``gtree.load``, or its folder. It is not changed.
        out: The new folder, or for ONNX the new file.
        form: ``"folder"`` for a small model folder that ``gtree.load`` opens; ``"onnx"`` for one
            ONNX graph; ``"encoder"`` for the pretrained encoder alone, which transformers'
            ``AutoModel`` opens.
        vectors: How many pretrained word vectors to keep, beside those of the training words. The
            first words of the table are kept, which are the commonest. By default, 40,000.
        dev: Labelled data on which the model is scored before and after it is made smaller. By
            default the dev data of its training run, if that can still be read.
        overwrite: Replace an earlier export in ``out``.

    Returns:
        ``bytes``, the size of the export; and if there is dev data, the scores ``before`` and
            ``after``.

    Example::

        model = gtree.train("classify", "datasets/samples/reviews.csv", epochs=1)
        report = gtree.export(model, "small-model")
        print(list(report))  # ['bytes', 'before', 'after']
    """
    if form not in ("folder", "onnx", "encoder"):
        raise ValueError(f"form must be folder, onnx or encoder, got {form!r}.")
    if vectors is not None and vectors < 0:
        raise ValueError(f"vectors must be at least 0, got {vectors}.")
    model = model if isinstance(model, Task) else load(model)
    has_table = getattr(getattr(model.encoder, "words", None), "vectors", None) is not None
    if vectors is not None and not has_table:
        note("the number of vectors has no effect, since the model has no pretrained ones.")
    if dev is not None and form == "encoder":
        note("dev data has no effect, since the encoder is written as it is.")
    count, path = DEFAULT_VECTORS if vectors is None else vectors, Path(out)

    _check_is_no_source(model, path)
    if form == "onnx" and path.exists() and (path.is_dir() or not overwrite):
        raise ValueError(f"{path} exists. Name a new file, or replace a file with --overwrite.")
    with nullcontext() if form == "onnx" else claimed(path):
        if form == "encoder":
            _save_encoder(model, path, overwrite=overwrite)
            return {"bytes": _size(path)}
        if form == "folder":
            check_target(path, overwrite=overwrite)
        examples = _dev_examples(model, dev)
        small = made_small(model, count, _rare_in(model))
        if form == "onnx":
            write_whole(path, _as_onnx(small))
        else:
            save_small(small, path, _small_parser(model, count))
            small = _reopened(model, path)
    report: dict[str, Any] = {"bytes": _size(path)}
    if examples is not None:
        with quietly():
            report |= {"before": model.evaluate(examples), "after": small.evaluate(examples)}
    return report


def _check_is_no_source(model: Task, out: Path) -> None:
    """Refuse to write over the model's own folder, its pipeline's, or its pretrained encoder's."""
    target = out.resolve()
    pretrained = getattr(model.encoder.config, "encoder", None)
    sources: list[Any] = [FOLDERS.get(model), model.encoder.pipeline, pretrained]
    for source in filter(None, sources):
        if not os.path.isdir(source):
            continue
        folder = Path(source).resolve()
        inner, outer = (target, folder) if target.is_relative_to(folder) else (folder, target)
        parts = inner.relative_to(outer).parts if inner.is_relative_to(outer) else None
        if parts is not None and (not parts or is_part_of_model(parts[0])):
            raise ValueError(
                f"An export to {out} would replace the model itself, or a part of it. "
                "Name another place."
            )


def _small_parser(model: Task, count: int) -> Task | None:
    if not is_model_folder(model.encoder.pipeline):
        return None
    parser = load_parser(model.encoder.pipeline)
    return made_small(parser, count, _rare_in(parser))


def _reopened(model: Task, folder: Path) -> Task:
    """Open the export as others will, with the user's layer and transforms if it needs them."""
    layer = getattr(getattr(model.encoder, "choice", None), "factory", None)
    return load(folder, layer=layer, transform=getattr(model.encoder, "transforms", None) or None)


def _rare_in(model: Task) -> Callable[[str], bool]:
    """Return a function that tells whether only one training text has a word."""
    if rare_words.KEY in model.record:
        return rare_words.is_among(model.record[rare_words.KEY])
    if not hasattr(model.encoder, "words"):
        return lambda _: False
    if (training := _read_again(model, "train")) is not None:
        with quietly():
            prepared = model.prepare(training, model.head, model.encoder.pipeline)
            return rare_words.is_among(rare_words.rare_words(prepared))
    note(
        "this model does not record which words only one training text has, and its data is not at "
        "hand. The export leaves out addresses and long numbers, but may hold rare names."
    )
    return is_address_or_number


def _as_onnx(model: Task) -> bytes:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise ValueError("ONNX needs two packages. Get them with: pip install onnx onnxruntime")
    from gtree.shipping.onnx_model import to_onnx

    return to_onnx(model)


def _save_encoder(model: Task, path: Path, *, overwrite: bool) -> None:
    if (pretrained := model.encoder.pretrained) is None:
        raise ValueError("This model has no pretrained encoder. Train one with --encoder.")
    if any(path.glob("[!.]*")) and not (overwrite and (path / "config.json").exists()):
        raise ValueError(f"{path} is not empty. --overwrite replaces only an earlier encoder.")
    if pretrained.freeze:
        note("this encoder was not fine-tuned, so its weights are the published ones.")
    with replacing_files(path, _OF_AN_ENCODER.fullmatch) as new:
        pretrained.model.save_pretrained(new)
        pretrained.tokenizer.save_pretrained(new)


def _dev_examples(model: Task, dev: Source | None) -> Any:
    examples = _read_again(model, "dev") if dev is None else _read(model, dev, "dev")
    if examples is None:
        note("the run's dev data is not at hand. To see what the export costs, give --dev.")
    return examples


def _read(model: Task, source: Source, split: str) -> Any:
    recorded = model.record.get("settings", {})
    reading = Settings(**{name: recorded[name] for name in READING if name in recorded})
    return load_examples(type(model), read_as(source, reading), split, model.encoder.pipeline)


def _read_again(model: Task, split: str) -> Any:
    """The run's ``train`` or ``dev`` examples, or ``None`` if they can no longer be read."""
    sources = model.record.get("sources", {})
    source = sources.get(split, sources.get("train"))
    if source is None or not (is_named(source) or os.path.exists(source)):
        return None
    # The file may have changed, or need columns that came with a File and were not recorded.
    with quietly(), suppress(ValueError, OSError):
        if "dev" in sources or has_split(source, "dev"):
            return _read(model, source, split)
        examples, settings = _read(model, source, "train"), model.record["settings"]
        training, held_out = hold_out(
            *(examples, settings["dev_share"], settings["seed"]),
            stratified=migrations.is_stratified(model.record),
            key=key_of_run(settings),
            prepared=model.prepare(examples, model.head, model.encoder.pipeline),
        )
        return training if split == "train" else held_out
    return None


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
