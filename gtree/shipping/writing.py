"""``gtree.export``"""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.shipping.small import save_small, with_common_vectors
from gtree.storage.saving import check_target
from gtree.support.files import PathLike, write_whole
from gtree.support.progress import note, quietly
from gtree.tasks import Task
from gtree.training.data import Source, has_split, is_named, load_examples, read_as
from gtree.training.settings import READING, Settings
from gtree.training.splitting import hold_out

DEFAULT_VECTORS = 40_000


def export(
    model: Task,
    out: PathLike,
    *,
    form: str = "folder",
    vectors: int | None = None,
    dev: Source | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a trained model for others to use: as a small folder, as ONNX, or only its encoder.

    Args:
        model: A model from ``gtree.train`` or ``gtree.load``. It is not changed.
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
    has_table = getattr(getattr(model.encoder, "words", None), "vectors", None) is not None
    if vectors is not None and not has_table:
        note("the number of vectors has no effect, since the model has no pretrained ones.")
    if dev is not None and form == "encoder":
        note("dev data has no effect, since the encoder is written as it is.")
    count, path = DEFAULT_VECTORS if vectors is None else vectors, Path(out)

    if form == "encoder":
        _save_encoder(model, path, overwrite=overwrite)
        return {"bytes": _size(path)}
    if form == "folder":
        check_target(path, overwrite=overwrite)
    elif path.exists() and (path.is_dir() or not overwrite):
        raise ValueError(f"{path} exists. Name a new file, or replace a file with --overwrite.")
    examples = _dev_examples(model, dev)
    small = with_common_vectors(model, count)
    if form == "onnx":
        write_whole(path, _as_onnx(small))
    else:
        save_small(small, path, count, overwrite=overwrite)
    report: dict[str, Any] = {"bytes": _size(path)}
    if examples is not None:
        with quietly():
            report |= {"before": model.evaluate(examples), "after": small.evaluate(examples)}
    return report


def _as_onnx(model: Task) -> bytes:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise ValueError("ONNX needs two packages. Get them with: pip install onnx onnxruntime")
    from gtree.shipping.onnx_model import to_onnx

    return to_onnx(model)


def _save_encoder(model: Task, path: Path, *, overwrite: bool) -> None:
    if (pretrained := model.encoder.pretrained) is None:
        raise ValueError("This model has no pretrained encoder. Train one with --encoder.")
    is_empty = not path.exists() or (path.is_dir() and not any(path.iterdir()))
    if not is_empty and not (overwrite and (path / "config.json").exists()):
        raise ValueError(f"{path} is not empty. --overwrite replaces only an earlier encoder.")
    if pretrained.freeze:
        note("this encoder was not fine-tuned, so its weights are the published ones.")
    pretrained.model.save_pretrained(path)
    pretrained.tokenizer.save_pretrained(path)


def _dev_examples(model: Task, dev: Source | None) -> Any:
    """The given dev data; or else the run's, which may have been held out of its training data."""
    recorded, sources = model.record.get("settings", {}), model.record.get("sources", {})
    reading = Settings(**{name: recorded[name] for name in READING if name in recorded})

    def read(source: Source, split: str) -> Any:
        return load_examples(type(model), read_as(source, reading), split, model.encoder.pipeline)

    if dev is not None:
        return read(dev, "dev")
    source = sources.get("dev", sources.get("train"))
    if source is not None and (is_named(source) or os.path.exists(source)):
        # The file may have changed, or need columns that came with a File and were not recorded.
        with quietly(), suppress(ValueError, OSError):
            if "dev" in sources or has_split(source, "dev"):
                return read(source, "dev")
            return _held_out(model, read(source, "train"))
    note("the run's dev data is not at hand. To see what the export costs, give --dev.")
    return None


def _held_out(model: Task, training: Sequence[Data]) -> list[Data]:
    """The examples that the model's run held out of this training data."""
    settings, stratified = model.record["settings"], model.record.get("stratified", False)
    prepared = model.prepare(training, model.head, model.encoder.pipeline)
    share, seed = settings["dev_share"], settings["seed"]
    return hold_out(training, share, seed, stratified=stratified, prepared=prepared)[1]


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
