"""``gtree.evaluate``"""

import csv
import io
import json
from pathlib import Path
from typing import Any

from gtree.storage.folder import load
from gtree.support.files import PathLike, write_whole
from gtree.support.progress import announce
from gtree.support.spreadsheets import as_cell
from gtree.tasks import MultiLabelClassifier, Task, TreeEncoder
from gtree.tasks.base import join_outputs
from gtree.tasks.scored import ScoredTask
from gtree.training.data import Source, load_examples
from gtree.training.judging import judge
from gtree.viz.evaluation import evaluation_page


def evaluate(
    model: Task | PathLike,
    data: Source,
    *,
    split: str = "test",
    errors: PathLike | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score a model on labelled data, and list its errors.

    Args:
        model: A model, or its folder.
        data: The name of a data set, a file, a folder or graphs, as for ``gtree.train``.
        split: Which split to score, if ``data`` is a data set or a folder of splits.
        errors: A ``.csv`` or ``.jsonl`` file to write the wrong examples to.
        report: An ``.html`` file to write the scores to, with pictures of the worst errors.
        overwrite: Replace those files if they exist.

    Returns:
        A dictionary of JSON values, with the number of ``examples`` and the ``metrics``. A task
            with classes adds ``classes``, with the precision, recall and F1 of each; ``confusion``,
            with a row for each gold label; ``always``, the scores of always predicting the
            commonest label; and ``errors``, the most confident first. A task that predicts a score
            adds ``errors``, which lists every example or scored node, the furthest off first.
            With lists of labels there are ``classes`` and ``errors``.

    Example::

        model = gtree.train("classify", "datasets/samples/reviews.csv", epochs=1)
        result = gtree.evaluate(model, "datasets/samples/reviews.csv", errors="errors.csv")
        print(result["metrics"]["root_accuracy"], result["confusion"])
    """
    for file, suffixes in ((errors, (".csv", ".jsonl")), (report, (".html", ".htm"))):
        if file is not None and Path(file).suffix.lower() not in suffixes:
            raise ValueError(f"The name {file} must end in {' or '.join(suffixes)}.")
        if file is not None and Path(file).exists() and not overwrite:
            raise ValueError(f"{file} exists. Choose another file, or replace it with --overwrite.")
    model = model if isinstance(model, Task) else load(model)
    examples = load_examples(type(model), data, split, model.encoder.pipeline)
    result: dict[str, Any] = {"examples": len(examples)}
    if hasattr(model, "decisions") or isinstance(model, ScoredTask | MultiLabelClassifier):
        outputs = join_outputs([out for _, out in model.run(model.encode_examples(examples))])
        result |= {"metrics": model.metrics(outputs)} | judge(model, examples, outputs)
    elif errors is not None or report is not None:
        raise ValueError(f"The task {model.name} has no classes or scores, so it lists no errors.")
    else:
        result["metrics"] = model.evaluate(examples)

    if errors is not None:
        write_whole(Path(errors), _as_file(result["errors"], Path(errors).suffix.lower()).encode())
        announce(f"Wrote {len(result['errors']):,} errors to {errors}.")
    if report is not None:
        if isinstance(model.encoder, TreeEncoder) and model.encoder.schema is not None:
            examples = list(map(model.encoder.read, examples))  # Drawn as the model reads them.
        write_whole(Path(report), evaluation_page(result, model, examples).encode())
        announce(f"The report is {report}.")
    return result


def _as_file(rows: list[dict[str, Any]], suffix: str) -> str:
    if suffix == ".jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0] if rows else ["example", "source", "text", "label", "predicted"])
    writer.writerows(map(_csv_cell, row.values()) for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    return as_cell(json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value)
