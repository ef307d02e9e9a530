"""``gtree.evaluate``"""

import csv
import io
import json
from pathlib import Path
from typing import Any

from gtree.io.progress import say
from gtree.io.spreadsheets import as_cell
from gtree.io.text import PathLike, write_whole
from gtree.tasks import Task
from gtree.tasks.base import join_outputs
from gtree.tasks.judging import judge
from gtree.tasks.scored import ScoredTask
from gtree.training.data import Source, load_examples
from gtree.viz.evaluation import evaluation_page


def evaluate(
    model: Task,
    data: Source,
    *,
    split: str = "test",
    errors: PathLike | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score a model on labelled data, and say where it goes wrong.

    Args:
        model: From ``gtree.train`` or ``gtree.load``.
        data: As for ``gtree.train``.
        split: Of a data set or a folder of splits.
        errors: A ``.csv`` or ``.jsonl`` file for the wrong examples.
        report: An ``.html`` file for the scores, with pictures of the worst errors.
        overwrite: Replace those files.

    Returns:
        JSON values: ``examples`` and ``metrics``. With classes also ``classes``, their precision,
        recall and F1; ``confusion``, with a row for each gold label; ``always``, the scores of
        always giving the commonest label; and ``errors``, the most confident first. For a score,
        ``errors`` has every example, the furthest off first.
    """
    for file, suffixes in ((errors, (".csv", ".jsonl")), (report, (".html", ".htm"))):
        if file is not None and Path(file).suffix.lower() not in suffixes:
            raise ValueError(f"The name {file} must end in {' or '.join(suffixes)}.")
        if file is not None and Path(file).exists() and not overwrite:
            raise ValueError(f"{file} exists. Choose another file, or replace it with --overwrite.")
    examples = load_examples(type(model), data, split, model.encoder.pipeline)
    found: dict[str, Any] = {"examples": len(examples)}
    if hasattr(model, "decisions") or isinstance(model, ScoredTask):
        outputs = join_outputs([out for _, out in model.run(model.encode_examples(examples))])
        found |= {"metrics": model.metrics(outputs)} | judge(model, examples, outputs)
    elif errors is not None or report is not None:
        raise ValueError(f"The task {model.name} has no classes or scores, so it lists no errors.")
    else:
        found["metrics"] = model.evaluate(examples)

    if errors is not None:
        write_whole(Path(errors), _as_file(found["errors"], Path(errors).suffix.lower()).encode())
        say(f"Wrote {len(found['errors']):,} errors to {errors}.")
    if report is not None:
        write_whole(Path(report), evaluation_page(found, model, examples).encode())
        say(f"The report is {report}.")
    return found


def _as_file(rows: list[dict[str, Any]], suffix: str) -> str:
    if suffix == ".jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0] if rows else ["example", "source", "text", "label", "predicted"])
    writer.writerows(map(as_cell, row.values()) for row in rows)
    return text.getvalue()
