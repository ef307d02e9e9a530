"""A whole run: read the data, build the model, train it, score it and save it."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, fields, replace
from tempfile import TemporaryDirectory
from typing import Any

from accelerate.utils import set_seed
from torch_geometric.data import Data

from gtree.graph import PackedGraphs
from gtree.io.cache import cache_folder
from gtree.io.progress import is_first_process, say, track
from gtree.io.shards import Shards, write_shards
from gtree.io.text import PathLike
from gtree.io.vectors import read_vectors
from gtree.tasks import TASKS, EncoderConfig, Task, WordEncoder, task_named
from gtree.training.data import Source, has_split, hold_out, lasting_name, load_examples
from gtree.training.folder import check_target, save
from gtree.training.loop import fit
from gtree.training.processes import Processes
from gtree.training.settings import TASK_DEFAULTS, Settings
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

    Its scores are in ``model.record["metrics"]``. Under ``torchrun`` or ``accelerate launch``,
    every process returns the same model, and the first one saves it.

    Args:
        task: ``"classify"``, ``"relate"`` or ``"slots"``.
        data: The name of a data set, a file, a folder of shards or of train, dev and test files,
            or graphs.
        dev: Picks the best epoch. By default the data's own, or else a seeded share of it.
        test: Scored once, at the end. By default the data's own, if it has one.
        out: Where to save the model. A run that stops early saves its best epoch so far.
        overwrite: Replace a model in ``out``.
        progress: Report each epoch on standard error.
        **settings: Fields of :class:`gtree.training.Settings`.
    """
    for key in ("vectors", "pipeline"):
        if isinstance(settings.get(key), os.PathLike):
            settings[key] = os.fspath(settings[key])
    kind = task_named(task)
    chosen = _choose(kind, settings)
    out = out if is_first_process() else None
    if out is not None:
        check_target(out, overwrite=overwrite)

    splits: dict[str, Any] = {}
    for split, source in (("train", data), ("dev", dev), ("test", test)):
        if source is not None or has_split(data, split):
            source = data if source is None else source
            splits[split] = graphs = load_examples(
                kind, source, split, chosen.pipeline, chosen.processes
            )
            if split == "train" and isinstance(graphs, Shards) and "pipeline" not in settings:
                chosen = replace(chosen, pipeline=graphs.info.get("pipeline", chosen.pipeline))
    on_disk = {split for split, graphs in splits.items() if isinstance(graphs, Shards)}
    head = kind.plan_head([splits[split] for split in ("train", "dev") if split in splits])
    head |= {name: getattr(chosen, name) for name in kind.settings}

    with ExitStack() as scratch:
        for split, graphs in splits.items():
            prepared = kind.prepare(graphs, head, chosen.pipeline, chosen.processes)
            if prepared is not graphs:
                splits[split] = _spill(prepared, scratch) if split in on_disk else list(prepared)
        if "dev" not in splits:
            held = hold_out(splits["train"], chosen.dev_share, chosen.seed)
            splits["train"], splits["dev"] = held

        set_seed(chosen.seed)
        model = kind(_build_encoder(kind, splits["train"], chosen), **head)
        model.record["settings"] = asdict(chosen)
        for split, graphs in splits.items():
            shown = progress and split in on_disk
            encoded = track(map(model.encode, graphs), "Encoding", len(graphs), show=shown)
            splits[split] = _spill(encoded, scratch) if split in on_disk else PackedGraphs(encoded)

        processes = Processes(cpu=chosen.cpu)
        try:
            fit(model, splits["train"], splits["dev"], chosen, progress=progress)
            if "test" in splits:
                scores = processes.score(model, splits["test"])
                model.record["metrics"] |= {f"test.{name}": value for name, value in scores.items()}
        finally:
            if out is not None and "best_epoch" in model.record:
                save(model, out, overwrite=overwrite)
                if progress:
                    epoch = model.record["best_epoch"]
                    say(f"Saved the model of epoch {epoch} in {os.fspath(out)}.")
    processes.wait()
    return model


def _choose(kind: type[Task], given: dict[str, Any]) -> Settings:
    """Refuses a change to a setting that only other tasks read."""
    chosen, own = Settings.choose(**TASK_DEFAULTS.get(kind.name, {}) | given), {}
    for task in TASKS.values():
        own[task] = {*task.settings, *task.encoder_type.settings}
    for name in sorted(set().union(*own.values()) - own[kind]):
        if getattr(chosen, name) != getattr(Settings, name):
            tasks = " and ".join(task.name for task in own if name in own[task])
            raise ValueError(f"The setting '{name}' is for {tasks}, not for {kind.name}.")
    return chosen


def _spill(encoded: Iterable[Data], scratch: ExitStack) -> Shards:
    """To the cache folder, since the system's temporary one often lies in memory."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    folder = scratch.enter_context(TemporaryDirectory(prefix="encoded-", dir=cache_folder()))
    return write_shards(encoded, folder)


def _build_encoder(kind: type[Task], graphs: Iterable[Data], settings: Settings) -> WordEncoder:
    config = {field.name: getattr(settings, field.name) for field in fields(EncoderConfig)}
    if settings.layer == "auto":
        config["layer"] = "child-sum" if all(all(data.words) for data in graphs) else "n-ary"
    config["pipeline"] = lasting_name(settings.pipeline)
    vectors = None if settings.vectors is None else read_vectors(settings.vectors)
    if vectors is not None:
        config["word_size"] = vectors.table.size(1)
    lowercase = vectors is None if settings.lowercase is None else settings.lowercase
    vocabulary = Vocabulary.from_graphs(graphs, lowercase=lowercase)
    return kind.encoder_type(EncoderConfig(**config), vocabulary, vectors)
