"""Lists the faults of data files, and describes the trees that they hold."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

from torch_geometric.data import Data

from gtree.graph import Schedule
from gtree.graph.spans import is_projective, upward_edges
from gtree.io.code.python import holds_classes, python_classes, read_python
from gtree.io.formats import file_format
from gtree.io.graphs.files import missing_target, numbered_graphs, target_name, target_names
from gtree.io.images import read_images
from gtree.io.tables.columns import Columns, has_columns
from gtree.io.tables.examples import EQUATION, LABEL, PAIR, SCORE, TEXT, pair_target, parsed_rows
from gtree.io.tables.problems import PROBLEM, read_problems
from gtree.io.tables.scores import Scores
from gtree.io.text.marked import holds_spans, marked_examples
from gtree.io.text.spacy import DEFAULT_PIPELINE, from_text
from gtree.io.treebanks.brackets import salvaged_trees
from gtree.io.treebanks.conllu import has_heads, numbered_sentences
from gtree.support.files import InputError, PathLike, as_file
from gtree.support.progress import note

_COUNTED = ("trees", "words", "traces", "non_projective", "forests")
_MARKUP_TAGS = {"-NONE-", "-DFL-", "CODE", "ID", "METADATA"}
_MARKUP_WORD = re.compile(r"\*([^*]+\*)?-[0-9]+|\*[^*]+\*|</?[^\W\d][^<>]*>")
"""Traces such as ``*T*-1``, ``*-2`` and ``*pro*``, and tags such as ``<p>``."""


def check(files: Iterable[PathLike], pipeline: str = DEFAULT_PIPELINE) -> dict[str, Any]:
    """Read files to the end, collecting every fault, and describe their valid trees.

    Args:
        files: Data files of any format, or folders with a subfolder of Python files for each class.
        pipeline: The parser for raw text, as in :func:`gtree.from_text`.

    Returns:
        A dictionary of JSON values. ``faults`` lists each fault's file, line and cause. ``trees``,
        ``words``, ``traces`` (a treebank's empty elements), ``non_projective`` (trees with crossing
        arcs) and ``forests`` are counts, and so is ``images`` if there is an ``.npz`` file.
        ``labels`` counts the examples of each label. ``sizes`` has the least, median, mean and
        most of ``length`` (words), ``depth`` (levels) and ``fan_out`` (most children of a node).
    """
    faults: list[InputError] = []
    counts = dict.fromkeys(_COUNTED, 0)
    sizes: dict[str, list[int]] = {"length": [], "depth": [], "fan_out": []}
    labels = Counter[str]()
    for tree in (tree for file in files for tree in _valid_trees(file, pipeline, faults, labels)):
        if "image" in tree:
            counts["images"] = counts.get("images", 0) + 1
            labels.update([str(int(tree.y))] if "y" in tree else [])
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


def _valid_trees(
    path: PathLike, pipeline: str, faults: list[InputError], labels: Counter[str]
) -> Iterator[Data]:
    new_faults: list[InputError] = []
    tree = None
    try:
        if Path(path).suffix.lower() == ".npz":
            trees = iter(read_images(path))
        elif Path(path).suffix.lower() == ".py":
            trees = iter([read_python(path)])
        elif holds_classes(path):
            trees = _counted(python_classes(path, new_faults), labels)
        elif file_format(path) == "graphs":
            trees = _graphs(path, new_faults, labels)
        elif holds_spans(path):
            trees = _counted(marked_examples(path, pipeline, skipped=new_faults), labels)
        elif (kind := file_format(path)) == "table" and _holds_problems(path):
            trees = iter(
                from_text([p.text for p in read_problems(path, new_faults)], pipeline, cache=True)
            )
        elif kind == "table":
            trees = _texts(path, pipeline, new_faults, labels)
        elif kind == "conllu":
            trees = _with_notes(path, numbered_sentences(path, new_faults, headless=True))
        else:
            trees = _with_notes(path, salvaged_trees(path, new_faults))
        for tree in trees:
            yield tree
    except InputError as error:
        new_faults.append(error)
    if tree is None and not new_faults:
        new_faults.append(InputError(path, None, "holds no examples."))
    faults += sorted(new_faults, key=lambda fault: fault.line or 0)


def _counted(examples: Iterable[Data], labels: Counter[str]) -> Iterator[Data]:
    for data in examples:
        labels[data.label] += 1
        yield data


def _graphs(path: PathLike, faults: list[InputError], labels: Counter[str]) -> Iterator[Data]:
    """A graph without a label is a fault only if other graphs of the file have one."""
    unlabelled, any_labelled = [], False
    for line, data, attributes in numbered_graphs(path, faults):
        if (name := target_name(path, attributes)) is None:
            unlabelled.append(line)
        else:
            any_labelled = True
            if name == "label" or isinstance(attributes[name], str):
                labels[str(attributes[name]).strip()] += 1
        yield data
    if any_labelled:
        faults += (missing_target(path, line) for line in unlabelled)
    elif unlabelled:
        note(
            f"no graph in {path} has a '{target_names(path)[0]}', which classify and regress "
            "need. Name another attribute with --label-column."
        )


def _with_notes(path: PathLike, numbered: Iterable[tuple[int, Data]]) -> Iterator[Data]:
    lines: dict[str, list[int]] = {}
    for line, tree in numbered:
        if _is_markup(tree):
            lines.setdefault("trees that hold only traces or markup", []).append(line)
        if not has_heads(tree):
            lines.setdefault("sentences without heads, which only tag takes", []).append(line)
        yield tree
    for what, numbers in lines.items():
        note(f"{what}: {len(numbers):,}, from {path}:{numbers[0]} on.")


def _is_markup(tree: Data) -> bool:
    marked = [tag in _MARKUP_TAGS for tag in tree.tags]
    if any(mark and not word for mark, word in zip(marked, tree.words, strict=True)):
        for child, parent in reversed(upward_edges(tree)):
            marked[child] |= marked[parent]
    pairs = zip(marked, tree.words, strict=True)
    return all(mark or not word or _MARKUP_WORD.fullmatch(word) for mark, word in pairs)


def _holds_problems(path: PathLike) -> bool:
    """Only an equation column with a usual name counts, since ``--label-column`` may name any."""
    return has_columns(path, {**PROBLEM, "usual": EQUATION["equation"]})


def _texts(
    path: PathLike, pipeline: str, faults: list[InputError], labels: Counter[str]
) -> Iterator[Data]:
    texts = PAIR if has_columns(path, PAIR) else TEXT
    targets: list[Columns] = [pair_target(path)] if texts is PAIR else [LABEL, SCORE]
    unnamed: Columns = targets[0] if "label" in as_file(path).columns else {}
    target = next((t for t in targets if has_columns(path, {**texts, **t})), unnamed)
    if not target:
        note(f"{path} has no column of labels or scores. Name it with --label-column.")
    score = Scores(path)
    for line, row, parses in parsed_rows(path, texts, target, pipeline, skipped=faults):
        if "label" in row:
            labels[row["label"]] += 1
        elif "score" in row:
            score(line, row["score"])
        yield from parses
    score.finish()
