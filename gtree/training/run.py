"""A whole run: read the data, build the model, train it, score it and save it."""

import os
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

from accelerate.utils import set_seed
from torch_geometric.data import Data

from gtree.io.progress import say
from gtree.io.text import PathLike
from gtree.io.vectors import read_vectors
from gtree.tasks import TASKS, EncoderConfig, Task, TreeEncoder
from gtree.training.data import Source, has_split, hold_out, load_examples
from gtree.training.folder import check_target, save
from gtree.training.loop import fit
from gtree.training.settings import Settings
from gtree.transforms import Vocabulary


def train(
    task: str,
    data: Source,
    *,
    dev: Source | None = None,
    test: Source | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Task:
    """Train a model and return it as it was at its best dev epoch.

    Its scores are in ``model.record["metrics"]``.

    Args:
        task: ``"classify"`` or ``"relate"``.
        data: The name of a data set, a file, a folder of train, dev and test files, or graphs.
        dev: Picks the best epoch. By default the data's own, or else a seeded share of it.
        test: Scored once, at the end. By default the data's own, if it has one.
        out: Where to save the model. A run that stops early saves its best epoch so far.
        overwrite: Replace a model in ``out``.
        progress: Report each epoch on standard error.
        **settings: Fields of :class:`gtree.training.Settings`.
    """
    if task not in TASKS:
        raise ValueError(f"The tasks are {', '.join(TASKS)}; got {task!r}.")
    for key in ("vectors", "pipeline"):
        if isinstance(settings.get(key), os.PathLike):
            settings[key] = os.fspath(settings[key])
    kind, chosen = TASKS[task], Settings.choose(**settings)
    if out is not None:
        check_target(out, overwrite=overwrite)

    splits = {}
    for split, source in (("train", data), ("dev", dev), ("test", test)):
        if source is not None or has_split(data, split):
            source = data if source is None else source
            splits[split] = load_examples(kind, source, split, chosen.pipeline)
    head = kind.plan_head([splits[split] for split in ("train", "dev") if split in splits])
    head |= {name: getattr(chosen, name) for name in kind.settings}
    if "dev" not in splits:
        splits["train"], splits["dev"] = hold_out(splits["train"], chosen.dev_share, chosen.seed)

    set_seed(chosen.seed)
    model = kind(_build_encoder(splits["train"], chosen), **head)
    model.record["settings"] = asdict(chosen)
    encoded = {split: [model.encode(g) for g in graphs] for split, graphs in splits.items()}
    try:
        fit(model, encoded["train"], encoded["dev"], chosen, progress=progress)
        if "test" in encoded:
            scores = model.score(encoded["test"])
            model.record["metrics"] |= {f"test.{name}": value for name, value in scores.items()}
    finally:
        if out is not None and "best_epoch" in model.record:
            save(model, out, overwrite=overwrite)
            if progress:
                say(f"Saved the model of epoch {model.record['best_epoch']} in {os.fspath(out)}.")
    return model


def _build_encoder(graphs: Sequence[Data], settings: Settings) -> TreeEncoder:
    config = {field.name: getattr(settings, field.name) for field in fields(EncoderConfig)}
    if settings.layer == "auto":
        config["layer"] = "child-sum" if all(all(data.words) for data in graphs) else "n-ary"
    if os.path.isdir(settings.pipeline):
        config["pipeline"] = os.path.abspath(settings.pipeline)
    vectors = None if settings.vectors is None else read_vectors(settings.vectors)
    if vectors is not None:
        config["word_size"] = vectors.table.size(1)
    lowercase = vectors is None if settings.lowercase is None else settings.lowercase
    vocabulary = Vocabulary.from_graphs(graphs, lowercase=lowercase)
    return TreeEncoder(EncoderConfig(**config), vocabulary, vectors)
