"""``gtree.compare``"""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from torch_geometric.data import Data

from gtree.graph import PackedGraphs
from gtree.io.progress import say
from gtree.io.text import PathLike, write_whole
from gtree.tasks import Task, TreeEncoder, WordEncoder, task_named
from gtree.tasks.base import join_outputs, tokens
from gtree.training.build import choose_settings, plan_head, word_encoder
from gtree.training.comparison.models import Sizer, choose_models
from gtree.training.comparison.splits import digest, fixed_splits, guess_task, overlap
from gtree.training.comparison.summary import Runs, summarize
from gtree.training.data import Source
from gtree.training.run import train
from gtree.training.settings import COMPARE_DEFAULTS, PER_MODEL, READING, Settings
from gtree.viz import draw
from gtree.viz.report import report

FORMAT = "gtree-comparison"
VERSION = 1

_SHOWN_WORDS = 20


def compare(
    data: Source,
    *,
    task: str | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    out: PathLike | None = None,
    models: Sequence[str] | None = None,
    seeds: int = 3,
    examples: int = 3,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Train tree models and their rivals alike, and return the results as JSON values.

    Args:
        data, dev, test: As for :func:`gtree.train`. Without test data, a fifth is held out.
        task: By default ``classify``, or as a data set's name or a table's columns suggest.
        out: Gets ``report.json``, ``report.html`` and each finished run, which is never repeated.
        models: Names of layers, of the controls ``chain``, ``balanced`` and ``random``, and of the
            readouts ``predinet`` and ``relation-network``.
        seeds: How many runs each model gets.
        examples: How many sentences the report draws on which two models disagree, each way.
        overwrite: Replace a report of other data or settings in ``out``.
        progress: Report each run on standard error.
        **settings: As for :func:`gtree.train`. ``hidden`` is the Tree-LSTM's, and the other models
            are sized to have as many parameters. ``seed`` decides the split.
    """
    if fixed := [name for name in PER_MODEL if name in settings]:
        raise ValueError(f"A comparison takes no '{fixed[0]}'.")
    if seeds < 1 or examples < 0:
        raise ValueError(f"Give 1 or more seeds and 0 or more examples, got {seeds}, {examples}.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("A comparison runs in one process. Start it without a launcher.")
    choose_models(models, "n-ary")  # Refuses unknown names now.
    kind = task_named(task or guess_task(data, Settings.choose(**settings)))
    if kind.encoder_type is not TreeEncoder:
        raise ValueError(
            f"The task {kind.name} has no layers to compare. Name another with --task."
        )
    chosen = choose_settings(kind, COMPARE_DEFAULTS | settings)
    for entry in choose_models(models, "n-ary").values():
        choose_settings(kind, entry)  # Refuses a readout that the task has no use for.
    splits = fixed_splits(kind, data, dev, test, chosen)
    shared = {key: value for key, value in asdict(chosen).items() if key not in PER_MODEL}
    told = {key: value for key, value in shared.items() if value != getattr(Settings, key)}
    told = {k: v for k, v in told.items() if k not in ("processes", "cpu")} | {
        "epochs": chosen.epochs
    }
    weighty = {
        key: value for key, value in told.items() if key not in READING or kind.name == "tag"
    }

    head = plan_head(kind, [splits["train"], splits["dev"]], chosen)
    seen = {
        s: list(kind.prepare(g, head, chosen.pipeline, chosen.processes)) for s, g in splits.items()
    }
    encoder = word_encoder(TreeEncoder, seen["train"], chosen)
    identity = _hash([kind.name, digest(seen), weighty, _sources(encoder)])
    folder = None if out is None else _checked(Path(out), identity, overwrite=overwrite)
    sizer = Sizer(kind, head, encoder)
    del encoder  # It may be large.
    typed = chosen.trees != "gold"
    entries = choose_models(models, sizer.config.layer, typed=typed, readout=chosen.readout)
    hidden = {name: sizer.hidden(e["layer"], e.get("readout")) for name, e in entries.items()}
    runs: dict[str, list[Any]] = {name: [] for name in entries}
    for seed in range(chosen.seed, chosen.seed + seeds):
        for name, entry in entries.items():
            own: dict[str, Any] = entry | {"hidden": hidden[name], "seed": seed}
            key = _hash([VERSION, identity, own])
            file = None if folder is None else folder / "runs" / f"{key}.json"
            run = _read(file)
            if run is None:
                run = own | _train(kind, splits, seen["test"], shared | own)
                run["parameters"] = sizer.count(own["layer"], own["hidden"], own.get("readout"))
                if file is not None:
                    write_whole(file, json.dumps(run).encode())
            runs[name].append(run)
            if progress:
                count = f"{sum(map(len, runs.values()))}/{seeds * len(entries)}"
                say(f"Run {count}  {name}, seed {seed}  dev {kind.selection} {run['dev']:.4f}")

    results = {
        "format": FORMAT,
        "version": VERSION,
        "identity": identity,
        "data": Path(data).name if isinstance(data, str | os.PathLike) else "these examples",
        "task": kind.name,
        "metric": kind.selection,
        "examples": {split: len(graphs) for split, graphs in splits.items()},
        "overlap": overlap(splits["train"], splits["test"]),
        "seeds": list(range(chosen.seed, chosen.seed + seeds)),
        "settings": told,
    } | summarize(kind, runs, seen["test"], sizer.config.layer)
    if folder is not None:
        write_whole(folder / "report.json", json.dumps(results, indent=1).encode())
        page = report(results, _disagreements(results, runs, seen["test"], examples))
        write_whole(folder / "report.html", page.encode())
    return results


def _train(
    kind: type[Task], splits: dict[str, list[Data]], test: list[Data], settings: dict[str, Any]
) -> dict[str, Any]:
    model = train(kind.name, splits["train"], dev=splits["dev"], progress=False, **settings)
    outputs = join_outputs([out for _, out in model.run(PackedGraphs(model.encode_all(test)))])
    return {
        "dev": model.record["metrics"][f"dev.{kind.selection}"],
        "best_epoch": model.record["best_epoch"],
        "epoch_seconds": median(model.record["seconds"]),
        "rows": model.example_scores(outputs).tolist(),
    }


def _sources(encoder: WordEncoder) -> str | None:
    """Tells pretrained weights apart that have the same name."""
    if (vectors := encoder.words.vectors) is not None:
        return hashlib.sha256(vectors.table.contiguous().numpy().data).hexdigest()
    return None if encoder.pretrained is None else encoder.pretrained.fingerprint


def _disagreements(
    results: dict[str, Any], runs: Runs, trees: list[Data], most: int
) -> dict[str, list[tuple[str, str]]]:
    """Short sentences that one of the two best models always gets right, and the other never."""
    if results["task"] not in ("classify", "entail") or results["best_tree"] is None:
        return {}
    pair = results["best_tree"], results["baseline"]
    pictures = {}
    for winner, loser in (pair, pair[::-1]):
        won = (
            tree
            for i, tree in enumerate(trees)
            if all(run["rows"][i][0] for run in runs[winner])
            and not any(run["rows"][i][0] for run in runs[loser])
            and len(tokens(tree)) <= _SHOWN_WORDS
        )
        pictures[f"Where {winner} is right and {loser} is wrong"] = [
            (f"Label: {tree.get('label', tree.y)}", str(draw(tree))) for tree in islice(won, most)
        ]
    return pictures


def _checked(folder: Path, identity: str, *, overwrite: bool) -> Path:
    taken = any((folder / f"report.{suffix}").exists() for suffix in ("json", "html"))
    if (
        taken
        and not overwrite
        and (_read(folder / "report.json") or {}).get("identity") != identity
    ):
        raise ValueError(
            f"{folder} holds a report of other data or settings. Choose another folder, or replace "
            "it with --overwrite (overwrite=True in Python)."
        )
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    return folder


def _read(file: Path | None) -> dict[str, Any] | None:
    """A run that cannot be read is trained again."""
    try:
        found = None if file is None else json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) else None


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
