"""``gtree.compare``"""

import hashlib
import inspect
import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from statistics import median, mode
from typing import Any

from torch_geometric.data import Data

from gtree.encoders.layers import default_layer
from gtree.graph import PackedGraphs
from gtree.io.text.tokens import TOKENS
from gtree.storage import migrations
from gtree.support.files import PathLike, write_whole
from gtree.support.folders import claimed, current, replacing_files
from gtree.support.options import layered
from gtree.support.progress import announce, quietly
from gtree.tasks import Task, TreeEncoder, task_named
from gtree.tasks.base import Measure, join_outputs, tokens
from gtree.tasks.metrics import by_class
from gtree.tasks.scored import ScoredTask
from gtree.tasks.types import Layer, Setting, Transforms
from gtree.training.build import build_encoder, plan_head, with_data_defaults
from gtree.training.comparison.agreement import are_chains, tree_agreement
from gtree.training.comparison.models import Sizer, blinded, choose_models, fingerprint, kind_of
from gtree.training.comparison.splits import (
    digest,
    fixed_splits,
    folded_splits,
    guess_task,
    overlap,
)
from gtree.training.comparison.summary import Runs, join_folds, summarize
from gtree.training.data import Source
from gtree.training.judging import one_label_scores
from gtree.training.notes import announce_schema, note_unused
from gtree.training.options import COMPARE_DEFAULTS, PER_MODEL
from gtree.training.run import train
from gtree.training.settings import READING, Settings, choose_settings
from gtree.transforms.saving import as_list
from gtree.viz import draw
from gtree.viz.report import report

FORMAT = "gtree-comparison"
VERSION = 1

_SHOWN_WORDS = 20
_OF_SOME_MODELS = {"recurrent_dropout", "rank", "tree_beam", "heads", "relations", "brackets"}


def compare(
    data: Source,
    *,
    task: str | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    out: PathLike | None = None,
    models: Sequence[Layer] | None = None,
    seeds: int = 3,
    folds: int | None = None,
    examples: int = 3,
    overwrite: bool = False,
    progress: bool = True,
    layer: Layer | Sequence[Layer] | None = None,
    transform: Transforms | None = None,
    **settings: Setting,
) -> dict[str, Any]:
    """Find out whether trees help: train tree models and baselines alike, and compare them.

    All models get the same split and settings, and about the same number of parameters.

    Args:
        data: The name of a data set, a file, a folder or graphs, as for :func:`gtree.train`.
        task: The task. By default it is guessed from the data set's name or the table's columns,
            and is otherwise ``classify``.
        dev: The data on which each run's best epoch is chosen, as for :func:`gtree.train`.
        test: The data on which the models are compared. By default the test split of ``data``, or
            else a held-out fifth.
        out: A folder for ``report.json``, ``report.html`` and the scores of each finished run. A
            run that is already there is not trained again.
        models: What to train: names of layers; the control trees ``chain``, ``balanced`` and
            ``random``; the readouts ``predinet`` and ``relation-network``; or your own classes or
            factories. One must be a baseline without trees, such as ``bilstm`` or a class with
            ``reads_tree = False``.
        seeds: How many runs each model gets.
        folds: Cross-validate, for data that is too small for one split. All splits of ``data`` are
            pooled and divided into this many folds. Each run trains once for each fold, and is
            scored on all examples, each by the model that did not see it.
        examples: The report draws this many sentences that only the best tree model gets right, and
            as many that only the best baseline does.
        overwrite: Replace a report of other data or settings in ``out``.
        progress: Report each run on standard error.
        layer: A model, or a list of them, to add to ``models`` or to the usual ones.
        transform: As for :func:`gtree.train`. It applies to all models.
        **settings: As for :func:`gtree.train`. ``hidden`` is the size of the default layer, to
            which the other models are matched. ``seed`` decides the split, and ``select`` is the
            metric that is compared.

    Returns:
        The contents of ``report.json``. ``models`` has each model's scores, and its ``gain`` over
            the best ``baseline`` with a 95% ``interval``.

    Example::

        file = "datasets/samples/reviews.csv"
        result = gtree.compare(file, models=["bag", "child-sum"], seeds=1, epochs=1)
        print(result["baseline"])  # bag
        print(result["models"]["child-sum"]["gain"])
    """
    if fixed := [name for name in PER_MODEL if name in settings]:
        raise ValueError(f"A comparison takes no '{fixed[0]}'.")
    if seeds < 1 or examples < 0:
        raise ValueError(f"Give 1 or more seeds and 0 or more examples, got {seeds}, {examples}.")
    if folds is not None and (folds < 2 or dev is not None or test is not None):
        raise ValueError("Cross-validation needs 2 or more folds, and takes no dev or test data.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("A comparison runs in one process. Start it without a launcher.")
    also = [] if layer is None else layer if isinstance(layer, list | tuple) else [layer]
    asked = choose_models(models, default_layer([]), also=also)  # Refuses unknown names now.
    reading: dict[str, Any] = {name: settings[name] for name in READING if name in settings}
    kind = task_named(task or guess_task(data, Settings(**reading)))
    if not issubclass(kind.encoder_type, TreeEncoder):
        raise ValueError(
            f"The task {kind.name} has no layers to compare. Name another with --task."
        )
    chosen = choose_settings(kind, layered(COMPARE_DEFAULTS, settings))
    for entry in asked.values():
        choose_settings(kind, entry | {"layer": "auto"})  # Refuses a readout that it cannot use.
    parts = {} if transform is None else {"transform": transform}
    earlier = None if out is None or overwrite else _read(current(out) / "report.json")
    stratified = earlier is None or migrations.is_stratified(earlier)
    if folds is None:
        by_fold = [fixed_splits(kind, data, dev, test, chosen, stratified=stratified)]
    else:
        by_fold = folded_splits(kind, data, chosen, folds)
    splits = by_fold[0]  # It decides the default settings and the models' sizes.
    chosen = with_data_defaults(kind, splits["train"], chosen, settings, transform)
    shared = {key: value for key, value in asdict(chosen).items() if key not in PER_MODEL}
    reported = {key: value for key, value in shared.items() if value != getattr(type(chosen), key)}
    reported = {k: v for k, v in reported.items() if k not in ("processes", "cpu")} | {
        "epochs": chosen.epochs
    }
    decisive = {k: value for k, value in reported.items() if k not in READING or k in kind.settings}

    as_before = migrations.settings_of_report(earlier)
    as_before = {k: v for k, v in as_before.items() if shared.get(k, v) is None}
    shared, chosen = shared | as_before, replace(chosen, **as_before)

    head = plan_head(kind, [splits["train"], splits["dev"]], chosen)
    prepared = {
        s: list(kind.prepare(g, head, chosen.pipeline, chosen.processes)) for s, g in splits.items()
    }
    tests = [prepared["test"]] + [
        list(kind.prepare(fold["test"], head, chosen.pipeline, chosen.processes))
        for fold in by_fold[1:]
    ]
    tested = [example for of_fold in tests for example in of_fold]
    encoder: Any = build_encoder(kind, prepared["train"], chosen, **parts)
    given = settings.keys() - _OF_SOME_MODELS
    untrained = kind.build(encoder, **head)
    metric, measure = _measure(untrained, chosen.select)
    sign = -1 if metric in untrained.lower_is_better else 1
    if isinstance(untrained, ScoredTask) and chosen.select is None:  # Alike in every fold.
        shared["select"] = reported["select"] = decisive["select"] = metric
    if folds is not None:
        decisive["folds"] = folds
    if progress:
        announce_schema(untrained)
    note_unused(untrained, prepared["train"][0], chosen, given, [data, dev, test])
    config = encoder.config
    if config.node_features or config.transforms:
        code = [fingerprint(step) for step in as_list(transform) if inspect.isfunction(step)]
        decisive["input"] = [[e["name"] for e in config.node_features], config.transforms, code]
    identity = _hash([kind.name, digest(prepared), decisive, _sources(encoder)])
    folder = None if out is None else Path(out)
    sizer = Sizer(kind, head, encoder)
    typed = getattr(chosen, "trees", None) != "gold"
    has_relations = any(any(data.get("relations", ())) for data in prepared["train"])
    typed = typed and (has_relations or encoder.words.vocabulary.num_relations > 2)
    rivals = encoder.rivals
    entries = choose_models(
        models,
        config.layer,
        typed=typed,
        readout=chosen.readout,
        also=also,
        rivals=rivals,
    )
    del encoder, rivals, untrained  # It may be large.
    of_trees = [name for name, entry in entries.items() if kind_of(name, entry) == "tree"]
    if of_trees and chosen.pipeline == TOKENS and are_chains(prepared["train"]):
        raise ValueError(
            f"--pipeline {TOKENS} makes no trees for {', '.join(of_trees)} to read. Name a parser, "
            "or choose models that need none, as in --models bilstm,learned."
        )
    hidden = {name: sizer.hidden(e["layer"], e.get("readout")) for name, e in entries.items()}
    runs: dict[str, list[Any]] = {name: [] for name in entries}
    with nullcontext() if folder is None else claimed(folder):
        if folder is not None and not overwrite:
            _check_report(folder, identity)
        for seed in range(chosen.seed, chosen.seed + seeds):
            for name, entry in entries.items():
                of_run: dict[str, Any] = entry | {"hidden": hidden[name], "seed": seed}
                of_run |= blinded(entry, kind, config)
                described = of_run | {"layer": fingerprint(of_run["layer"])}
                size = sizer.count(of_run["layer"], of_run["hidden"], of_run.get("readout"))
                of_folds = []
                for number, (fold, of_fold) in enumerate(zip(by_fold, tests, strict=True)):
                    key = _hash([VERSION, identity, described, *([number] if folds else [])])
                    file = None if folder is None else folder / "runs" / f"{key}.json"
                    if (run := _read(file)) is None:
                        run = described | _train(kind, fold, of_fold, shared | of_run | parts)
                        run["parameters"] = size
                        if file is not None:
                            write_whole(file, json.dumps(run).encode())
                    of_folds.append(run)
                run = join_folds(of_folds)
                runs[name].append(run | {"kind": kind_of(name, entry)})
                if progress:
                    count = f"{sum(map(len, runs.values()))}/{seeds * len(entries)}"
                    announce(f"Run {count}  {name}, seed {seed}  dev {metric} {run['dev']:.4f}")

        results = {
            "format": FORMAT,
            "version": VERSION,
            "identity": identity,
            "data": Path(data).name if isinstance(data, str | os.PathLike) else "these examples",
            "task": kind.name,
            "metric": metric,
            "examples": {split: len(graphs) for split, graphs in splits.items()}
            | {"test": len(tested)},
            "folds": folds,
            "overlap": overlap(splits["train"], splits["test"]),
            "seeds": list(range(chosen.seed, chosen.seed + seeds)),
            "settings": reported,
            "stratified": stratified,
            "notation": config.notation,
            "always": next(iter(runs.values()))[0].get("always"),
        } | summarize(measure, runs, tested, config.layer, sign=sign, training=prepared["train"])
        if folder is not None:
            page = report(results, _disagreements(results, runs, tested, examples))
            with replacing_files(folder) as new:
                (new / "report.json").write_bytes(json.dumps(results, indent=1).encode())
                (new / "report.html").write_bytes(page.encode())
    return results


def _measure(model: Task, select: str | None) -> tuple[str, Measure]:
    usual = Measure(type(model).example_scores, model.weighted_score)
    known, metric = {model.selection: usual, **model.measures}, select or model.selection
    if metric not in known:
        raise ValueError(f"A comparison selects by {' or '.join(known)}; got {metric!r}.")
    return metric, known[metric]


def _train(
    kind: type[Task], splits: dict[str, list[Data]], test: list[Data], settings: dict[str, Any]
) -> dict[str, Any]:
    with quietly():  # The notes on the data have been given once.
        model: Any = train(
            kind.name, splits["train"], dev=splits["dev"], progress=False, **settings
        )
    outputs = join_outputs([out for _, out in model.run(PackedGraphs(model.encode_all(test)))])
    metric, measure = _measure(model, settings["select"])
    run = {
        "dev": model.record["metrics"][f"dev.{metric}"],
        "best_epoch": model.record["best_epoch"],
        "epoch_seconds": median(model.record["seconds"]),
        "rows": measure.rows(model, outputs).tolist(),
    }
    if model.encoder.choice.learns_tree:
        run["tree_f1"] = tree_agreement(model, test)
    if hasattr(model, "decisions"):
        decisions, labels = model.decisions(outputs), model.labels
        scores, run["always"] = by_class(labels, decisions), one_label_scores(model, decisions)
        run["f1_by_class"] = {
            label: of_class["f1"] for label, of_class in scores.items() if of_class["examples"]
        }
        if decisions.node is None:
            run["answers"] = [labels[i] for i in decisions.predicted.tolist()]
            run["right"] = (decisions.predicted == decisions.gold).tolist()
    return run


def _sources(encoder: TreeEncoder) -> str | None:
    """Hash the pretrained weights, to tell apart two sets of them that have the same name."""
    if (vectors := encoder.words.vectors) is not None:
        return hashlib.sha256(vectors.table.contiguous().numpy().data).hexdigest()
    return None if encoder.pretrained is None else encoder.pretrained.fingerprint


def _disagreements(
    results: dict[str, Any], runs: Runs, trees: list[Data], most: int
) -> dict[str, list[tuple[str, str]]]:
    """Short sentences that one of the two best models always gets right, and the other never."""
    pair = results["best_tree"], results["baseline"]
    if pair[0] is None or not all("right" in run for name in pair for run in runs[name]):
        return {}

    def caption(i: int) -> str:
        known = {
            name: of_model
            for name, of_model in runs.items()
            if all("answers" in run for run in of_model)
        }
        usual = {
            name: mode(run["answers"][i] for run in of_model) for name, of_model in known.items()
        }
        answers = "; ".join(f"{name}: {label}" for name, label in usual.items())
        label = trees[i].label if "label" in trees[i] else int(trees[i].y)
        return f"Label: {label}. Each model's usual answer: {answers}."

    pictures = {}
    for winner, loser in (pair, pair[::-1]):
        won = (
            i
            for i, tree in enumerate(trees)
            if all(run["right"][i] for run in runs[winner])
            and not any(run["right"][i] for run in runs[loser])
            and len(tokens(tree)) <= _SHOWN_WORDS
        )
        pictures[f"Where {winner} is right and {loser} is wrong"] = [
            (caption(i), str(draw(trees[i]))) for i in islice(won, most)
        ]
    return pictures


def _check_report(folder: Path, identity: str) -> None:
    is_taken = any((folder / f"report.{suffix}").exists() for suffix in ("json", "html"))
    if is_taken and (_read(folder / "report.json") or {}).get("identity") != identity:
        raise ValueError(
            f"{folder} holds a report of other data or settings. Choose another folder, or replace "
            "it with --overwrite (overwrite=True in Python)."
        )


def _read(file: Path | None) -> dict[str, Any] | None:
    """A run that cannot be read is trained again."""
    try:
        content = None if file is None else json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
