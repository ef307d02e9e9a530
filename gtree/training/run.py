"""A whole run: read the data, build the model, train it, score it and save it."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import asdict, replace
from tempfile import TemporaryDirectory
from typing import Any

from accelerate.utils import set_seed
from torch_geometric.data import Data

from gtree.graph.packed import GraphStore, stored
from gtree.io.cache import cache_folder
from gtree.io.progress import is_first_process, say, track
from gtree.io.shards import Shards, write_shards
from gtree.io.text import PathLike
from gtree.tasks import Task, WordEncoder, task_named
from gtree.training.build import build_encoder, choose_settings, plan_head, set_backend
from gtree.training.data import NAMED_DEFAULTS, Source, hold_out, load_splits
from gtree.training.folder import check_target, replace_model
from gtree.training.journal import Journal
from gtree.training.loop import fit
from gtree.training.processes import Processes


def train(
    task: str,
    data: Source,
    *,
    dev: Source | None = None,
    test: Source | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
    watch: Callable[[Task, int], None] | None = None,
    **settings: Any,
) -> Task:
    """Train a model and return it as it was at its best dev epoch.

    Its scores are in ``model.record["metrics"]``. Under ``torchrun`` or ``accelerate launch``,
    every process returns the same model, and the first one saves it.

    Args:
        task: A name in ``gtree.tasks.TASKS``, such as ``"classify"``.
        data: The name of a data set, a file, a folder of files or shards, or graphs.
        dev: Picks the best epoch. By default the data's own, or else a seeded share of it.
        test: Scored once, at the end. By default the data's own, if it has one.
        out: Where to save the model. A run that stops early saves its best epoch so far.
        overwrite: Replace a model in ``out``.
        resume: Go on with the run in ``out``, if there is one, given the same data and settings.
        progress: Report each epoch on standard error.
        watch: Called every ``checkpoint_every`` steps, with the model as it would be scored and
            the steps of the epoch so far.
        **settings: Fields of :class:`gtree.training.Settings`.
    """
    kind = task_named(task)
    settings = NAMED_DEFAULTS.get(data if isinstance(data, str) else None, {}) | settings
    chosen = choose_settings(kind, settings)
    if resume and out is None:
        raise ValueError("A run resumes from its folder: give out=.")
    kept, out = out is not None, out if is_first_process() else None
    if out is not None:
        check_target(out, overwrite=overwrite, resume=resume)
    journal = Journal(out, chosen.tensorboard if is_first_process() else None)

    splits = load_splits(kind, data, dev, test, chosen)
    on_disk = {split for split, graphs in splits.items() if isinstance(graphs, Shards)}
    if "train" in on_disk and "pipeline" not in settings:
        chosen = replace(chosen, pipeline=splits["train"].info.get("pipeline", chosen.pipeline))
    head = plan_head(kind, [splits[split] for split in ("train", "dev") if split in splits], chosen)

    with ExitStack() as scratch:
        for split, graphs in splits.items():
            prepared = kind.prepare(graphs, head, chosen.pipeline, chosen.processes)
            if prepared is not graphs:
                splits[split] = _spill(prepared, scratch) if split in on_disk else list(prepared)
        if "dev" not in splits:
            held = hold_out(splits["train"], chosen.dev_share, chosen.seed)
            splits["train"], splits["dev"] = held

        head |= kind.estimate(splits["train"])
        set_seed(chosen.seed)
        processes = Processes(cpu=chosen.cpu)
        model = kind(build_encoder(kind, splits["train"], chosen), **head).to(processes.device)
        set_backend(model, chosen.backend)
        for split, graphs in splits.items():
            shown = progress and (split in on_disk or chosen.encoder is not None)
            encode = model.encode_training if split == "train" else model.encode_all
            if not isinstance(encoded := encode(graphs), GraphStore):
                encoded = track(encoded, "Encoding", len(graphs), show=shown)
            splits[split] = _spill(encoded, scratch) if split in on_disk else stored(encoded)

        record = model.record
        record |= {"settings": asdict(chosen), "task": task, "world_size": processes.size}
        record["data"] = _digest(model, splits) if kept else None
        start = processes.share(journal.recall(record, overwrite=overwrite)) if resume else None
        if start is not None and start.values["record"].get("finished"):
            model.load_state_dict(start.tensors)
            model.record = start.values["record"]
            if progress:
                say("This run has finished already.")
            return model.eval()
        try:
            noted = journal if kept or chosen.tensorboard else None
            examples = splits["train"], splits["dev"]
            fit(
                model, *examples, chosen, progress=progress, journal=noted, start=start, watch=watch
            )
            if "test" in splits:
                scores = processes.score(model, splits["test"])
                record["metrics"] = record["metrics"] | {f"test.{k}": v for k, v in scores.items()}
            record["finished"] = True
            journal.log(record)
        finally:
            if out is not None and "best_epoch" in record:
                replace_model(model, out)
                if progress:
                    say(f"Saved the model of epoch {record['best_epoch']} in {os.fspath(out)}.")
    journal.finish()
    processes.wait()
    return model


def _digest(model: Task, splits: dict[str, Any]) -> str:
    """Tells whether a resumed run has the data that it began with."""
    parts = [model.head]
    if isinstance(model.encoder, WordEncoder):
        parts.append(model.encoder.words.vocabulary.to_dict())
    parts.append({split: graphs.digest() for split, graphs in splits.items()})
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _spill(encoded: Iterable[Data], scratch: ExitStack) -> Shards:
    """To the cache folder, since the system's temporary one often lies in memory."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    folder = scratch.enter_context(TemporaryDirectory(prefix="encoded-", dir=cache_folder()))
    return write_shards(encoded, folder)
