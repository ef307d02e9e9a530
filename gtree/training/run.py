"""A whole run: read the data, build the model, train it, score it and save it."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict, replace
from tempfile import TemporaryDirectory
from typing import Any

import torch
from accelerate.utils import set_seed
from torch_geometric.data import Data

from gtree.encoders.layers import name_of, own_factory
from gtree.encoders.planning import Transformed
from gtree.graph.packed import GraphStore, stored
from gtree.io.shards import Shards, write_shards
from gtree.storage import migrations, rare_words
from gtree.storage.journal import Checkpoint, Journal, recorded
from gtree.storage.saving import check_target
from gtree.support.cache import private_folder
from gtree.support.files import PathLike
from gtree.support.folders import claimed
from gtree.support.options import declared, layered
from gtree.support.progress import announce, is_first_process, note, quietly, track
from gtree.tasks import Task, TreeEncoder, WordEncoder, task_named
from gtree.tasks.types import Setting, Transforms
from gtree.training.build import (
    build_encoder,
    guard_text,
    plan_head,
    set_backend,
    with_data_defaults,
)
from gtree.training.data import NAMED_DEFAULTS, Source, is_named, load_splits
from gtree.training.loop import fit
from gtree.training.notes import against_one_label, announce_schema, note_repeats, note_unused
from gtree.training.processes import Processes
from gtree.training.settings import Settings, choose_settings
from gtree.training.splitting import hold_out, key_of_run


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
    on_epoch: Callable[[dict[str, Any]], bool | None] | None = None,
    transform: Transforms | None = None,
    **settings: Setting,
) -> Task:
    """Train a model and return it as it was at its best dev epoch.

    The scores are in ``model.record["metrics"]``. For a task with classes,
    ``model.record["always"]`` has the dev scores of always predicting the commonest label. Under
    ``torchrun`` or ``accelerate launch``, every process returns the same model, and the first
    process saves it.

    Args:
        task: A name in ``gtree.tasks.TASKS``, such as ``"classify"``.
        data: The name of a data set, a file, a folder of files or shards, or graphs. Graphs may
            come from gtree's readers or a PyG data set, or be plain ``Data(x, edge_index, y)``.
        dev: The data on which the best epoch is chosen. By default the dev split of ``data``, or
            else a held-out share of each label.
        test: Data that is scored once, at the end. By default the test split of ``data``, if any.
        out: The folder to save the model in. A run that stops early saves its best epoch so far.
        overwrite: Replace a model that is already in ``out``, once this run has finished.
        resume: Continue the run in ``out``, if there is one. Data and settings must be the same.
        progress: Report each epoch on standard error.
        watch: Called as ``watch(model, steps)`` every ``checkpoint_every`` steps and at the end of
            each epoch. The model has the weights that would be scored, and ``steps`` counts from
            the start of the epoch.
        on_epoch: Called after each epoch with a dictionary of ``epoch``, ``loss`` and the dev
            scores, such as ``"dev.macro_f1"``. If it returns True, that epoch is the last.
        transform: A function from graph to graph, or a list of them. The model applies it to each
            example, in training and in prediction. gtree's own transforms are saved with the model;
            others must be passed to ``gtree.load`` again.
        **settings: Fields of :class:`gtree.training.Settings`, which ``gtree train TASK --help``
            describes. ``layer`` may also be a ``TreeConv`` class, or any factory of ``(in_channels,
            out_channels)``.

    Example::

        file = "datasets/samples/reviews.csv"
        model = gtree.train("classify", file, layer=gtree.nn.TreeGRU, features=["tag"], epochs=1)
        print(model.record["metrics"]["dev.macro_f1"])
        print(model.predict("The soup was wonderful.")[0]["label"])
    """
    kind = task_named(task)
    if resume and out is None:
        raise ValueError("A run resumes from its folder: give out=.")
    earlier = recorded(out) if resume and out is not None else None
    given, parts = _given(kind, data, settings, transform, earlier)
    chosen = choose_settings(kind, given, own_layer="layer" in parts)
    is_saved, out = out is not None, out if is_first_process() else None
    with ExitStack() as scratch:
        if out is not None:
            scratch.enter_context(claimed(out))
            check_target(out, overwrite=overwrite, resume=resume)
        journal = Journal(out, chosen.tensorboard if is_first_process() else None)

        splits = load_splits(kind, data, dev, test, chosen)
        note_repeats(splits)
        if isinstance(splits["train"], Shards) and "pipeline" not in settings:
            chosen = replace(chosen, pipeline=splits["train"].info.get("pipeline", chosen.pipeline))
        if "dev" in splits and "dev_share" in settings:
            note("the setting 'dev_share' has no effect on this run, which has dev data.")
        examples = _Examples(splits, scratch)
        stratified = earlier is None or migrations.is_stratified(earlier)
        with nullcontext() if progress else quietly(keep_notes=True):  # These may train a parser.
            chosen = replace(chosen, **kind.settle(splits, chosen))
            head = examples.prepare(kind, chosen, stratified=stratified)
        chosen = with_data_defaults(kind, splits["train"], chosen, given, transform)
        set_seed(chosen.seed)
        processes = Processes(cpu=chosen.cpu)
        encoder = build_encoder(kind, splits["train"], chosen, **parts)
        model = kind.build(encoder, **head).to(processes.device)
        set_backend(model, chosen.backend)
        guard_text(model, splits["train"], made=not isinstance(data, str | os.PathLike))
        if progress:
            announce_schema(model)
        note_unused(model, next(iter(splits["train"])), chosen, settings, [data, dev, test])
        unencoded = splits["train"]
        examples.encode(model, progress=progress)
        model.record[rare_words.KEY] = _rare_words(model, unencoded)
        del unencoded  # It may be large.

        model.record |= {"settings": asdict(chosen), "task": task, "world_size": processes.size}
        model.record |= {
            "stratified": stratified,
            "data": _digest(model, splits) if is_saved else None,
        }
        model.record["sources"] = _sources({"train": data, "dev": dev})
        start = None
        if resume:
            defaults = {field.name: field.default for field in declared(type(chosen))}
            recalled = journal.recall(model.record, defaults, overwrite=overwrite, **parts)
            start = processes.share(recalled)
        if start is not None and start.values["record"].get("finished"):
            return _as_finished(model, start, progress=progress)
        with _saving(model, journal, progress=progress):
            fit(
                *(model, splits["train"], splits["dev"], chosen),
                progress=progress,
                journal=journal if is_saved or chosen.tensorboard else None,
                start=start,
                watch=watch,
                on_epoch=on_epoch,
            )
            _conclude(model, splits, processes)
            journal.log(model.record)
    processes.wait()
    return model


def _given(
    kind: type[Task], data: Source, given: dict[str, Any], transform: Any, earlier: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings that replace the defaults, and the user's layer and transform.

    ``earlier`` is the record of the run that is being resumed, if any.
    """
    given = layered(NAMED_DEFAULTS.get(data if isinstance(data, str) else None, {}), given)
    if earlier is not None:
        given = migrations.settings_to_resume(earlier, kind, given) | given
    parts = {"layer": own_factory(given.get("layer")), "transform": transform}
    parts = {name: part for name, part in parts.items() if part is not None}
    if "layer" in parts:
        given["layer"] = name_of(parts["layer"])
    if transform is not None and not issubclass(kind.encoder_type, TreeEncoder):
        raise ValueError(f"The task {kind.name} makes its own graphs, and takes no transform.")
    return given, parts


class _Examples:
    """Prepares and encodes the splits, in place. Those that came as shards stay on disk."""

    def __init__(self, splits: dict[str, Any], scratch: ExitStack) -> None:
        self.splits, self.scratch = splits, scratch
        self.on_disk = {split for split, graphs in splits.items() if isinstance(graphs, Shards)}

    def prepare(self, kind: type[Task], settings: Settings, *, stratified: bool) -> dict[str, Any]:
        """Hold out dev data if there is none, and return the arguments of the task's head."""
        splits = self.splits
        head = plan_head(kind, [splits[s] for s in ("train", "dev") if s in splits], settings)
        for split, graphs in splits.items():
            prepare = kind.prepare_training if split == "train" else kind.prepare
            prepared = prepare(graphs, head, settings.pipeline, settings.processes)
            if prepared is not graphs:
                splits[split] = self._keep(split, prepared, list)
        if "dev" not in splits:
            held = hold_out(
                splits["train"],
                settings.dev_share,
                settings.seed,
                stratified=stratified,
                key=key_of_run(asdict(settings)),
            )
            splits["train"], splits["dev"] = held
        return head | kind.estimate(splits["train"])

    def encode(self, model: Task, *, progress: bool) -> None:
        for split, graphs in self.splits.items():
            is_slow = split in self.on_disk or model.encoder.pretrained is not None
            encode = model.encode_training if split == "train" else model.encode_all
            if not isinstance(encoded := encode(graphs), GraphStore):
                encoded = track(encoded, "Encoding", len(graphs), show=progress and is_slow)
            self.splits[split] = self._keep(split, encoded, stored)

    def _keep(self, split: str, graphs: Iterable[Data], in_memory: Callable[..., Any]) -> Any:
        """Shards go to the cache folder, since the system's temporary one often lies in memory."""
        if split not in self.on_disk:
            return in_memory(graphs)
        folder = TemporaryDirectory(prefix="encoded-", dir=private_folder())
        return write_shards(graphs, self.scratch.enter_context(folder))


def _conclude(model: Task, splits: dict[str, Any], processes: Processes) -> None:
    for split in (split for split in splits if split.startswith("test")):
        scores = processes.score(model, splits[split]).items()
        model.record["metrics"] |= {f"{split}.{name}": value for name, value in scores}
    if hasattr(model, "decisions"):
        model.record["always"] = against_one_label(model, splits["dev"])
    model.record["finished"] = True


def _as_finished(model: Task, saved: Checkpoint, *, progress: bool) -> Task:
    model.load_state_dict(saved.tensors)
    model.record = saved.values["record"]
    if progress:
        announce("This run has finished already.")
    return model.eval()


@contextmanager
def _saving(model: Task, journal: Journal, *, progress: bool) -> Iterator[None]:
    """However the run ends, the journal gets its best epoch so far."""
    try:
        yield
    finally:
        if journal.folder is not None and "best_epoch" in model.record:
            is_saved, epoch = journal.save(model), model.record["best_epoch"]
            if is_saved and progress:
                announce(f"Saved the model of epoch {epoch} in {journal.folder}.")
            elif progress:
                announce(
                    f"{journal.folder} keeps its earlier model until this run has finished. "
                    "Go on with --resume."
                )


def _rare_words(model: Task, graphs: Iterable[Data]) -> str:
    """Those of the graphs as the model reads them, by its schema and after its transforms."""
    encoder = model.encoder
    if isinstance(encoder, TreeEncoder):
        graphs = Transformed(graphs, encoder.transforms, encoder.schema)
    with torch.random.fork_rng(devices=[]):  # A transform may draw numbers.
        return rare_words.rare_words(graphs)


def _sources(given: dict[str, Any]) -> dict[str, str | None]:
    """Record where the data is, so that an export can find it again; ``None`` for graphs."""
    return {
        split: (str(source) if is_named(source) else os.path.abspath(str(os.fspath(source))))
        if isinstance(source, str | os.PathLike)
        else None
        for split, source in given.items()
        if source is not None
    }


def _digest(model: Task, splits: dict[str, Any]) -> str:
    """Tells whether a resumed run has the data that it began with."""
    parts = [migrations.head_to_digest(model)]
    if isinstance(model.encoder, WordEncoder | TreeEncoder):
        parts.append(model.encoder.words.vocabulary.to_dict())
    parts.append({split: graphs.digest() for split, graphs in splits.items()})
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
