"""Lists the faults of data files, and describes the trees that they hold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import mean, median
from typing import Any

from torch_geometric.data import Data

from gtree.graph import Schedule
from gtree.graph.pairs import split_pair
from gtree.graph.spans import is_projective
from gtree.io.formats import Reading, format_for, guess_task, located, read_examples
from gtree.io.graphs.inference import describe, infer_schema
from gtree.io.lists import as_cell
from gtree.io.text.spacy import DEFAULT_PIPELINE
from gtree.support.files import InputError, PathLike
from gtree.support.progress import quietly

_COUNTED = ("trees", "words", "traces", "non_projective", "forests")


def check(
    files: Sequence[PathLike],
    pipeline: str = DEFAULT_PIPELINE,
    task: str | None = None,
    training: Sequence[PathLike] = (),
) -> dict[str, Any]:
    """Read files to the end, collecting every fault, and describe their valid trees.

    Args:
        files: Data files of any format, or folders with a subfolder of programs for each class.
        pipeline: The parser for raw text, as in :func:`gtree.from_text`.
        task: Read the files as training does for this task. By default it is guessed.
        training: The files that a schema of graphs is inferred from. By default, all of them.

    Returns:
        A dictionary of JSON values. ``faults`` lists each fault's file, line and cause. ``trees``,
        ``words``, ``traces`` (a treebank's empty elements), ``non_projective`` (trees with crossing
        arcs) and ``forests`` are counts, and so is ``images`` if there is an ``.npz`` file.
        ``labels`` counts the examples of each label. ``sizes`` has the least, median, mean and
        most of ``length`` (words), ``depth`` (levels) and ``fan_out`` (most children of a node).
        ``schema`` has the lines that say how a model would read graphs, and none for sentences.
    """
    faults: list[InputError] = []
    counts = dict.fromkeys(_COUNTED, 0)
    sizes: dict[str, list[int]] = {"length": [], "depth": [], "fan_out": []}
    labels = Counter[str]()
    examples = (data for file in files for data in _sound(file, pipeline, task, faults))
    first = list(islice(examples, 1))
    again = (data for file in training or files for data in _sound(file, pipeline, task, []))
    with quietly():  # Only files of graphs are read a second time.
        schema = infer_schema(chain(first, islice(again, 1, None)))
    for given in _trees(chain(first, examples), labels):
        tree = given if schema is None else schema.read(given, lambda *_: None)
        if "image" in tree:
            counts["images"] = counts.get("images", 0) + 1
        if not tree.get("words"):
            continue
        traces = tree.tags.count("-NONE-")
        words = sum(map(bool, tree.words)) - traces
        crosses = "notation" not in tree and not is_projective(tree)
        of_tree = 1, words, traces, crosses, int(tree.root_mask.sum()) > 1
        counts |= {key: counts[key] + new for key, new in zip(_COUNTED, of_tree, strict=True)}
        sizes["length"].append(words)
        sizes["depth"].append(int(Schedule(tree.edge_index, tree.num_nodes).level.max()) + 1)
        sizes["fan_out"].append(int(tree.edge_index[1].bincount(minlength=1).max()))
    return {
        "faults": [{"file": f.path, "line": f.line, "cause": f.cause} for f in faults],
        **counts,
        "labels": dict(labels.most_common()),
        "schema": [] if schema is None else describe(schema),
        "sizes": {
            key: {
                "least": min(values),
                "median": median(values),
                "mean": mean(values),
                "most": max(values),
            }
            for key, values in sizes.items()
            if values
        },
    }


def _sound(
    path: PathLike, pipeline: str, task: str | None, faults: list[InputError]
) -> Iterator[Data]:
    new_faults: list[InputError] = []
    try:
        reading = Reading(task or guess_task(path, pipeline), pipeline, faults=new_faults)
        if task:
            yield from read_examples(path, reading)
        else:
            entry = format_for(path, "", pipeline)
            yield from located(path, entry.check(path, reading), reading)
    except InputError as error:
        new_faults.append(error)
    faults += sorted(new_faults, key=lambda fault: fault.line or 0)


def _trees(examples: Iterable[Data], labels: Counter[str]) -> Iterator[Data]:
    """Count the examples' labels, and yield each one's tree, or the two trees of a pair."""
    for data in examples:
        if "label" in data or ("image" in data and "y" in data):
            labels[as_cell(data.label) if "label" in data else str(int(data.y))] += 1
        yield from split_pair(data) if "side" in data else [data]
