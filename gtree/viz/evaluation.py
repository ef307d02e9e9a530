"""The results of ``gtree.evaluate``, as tables and as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.support.progress import printable
from gtree.tasks import Task
from gtree.viz.canvas import escape
from gtree.viz.page import page
from gtree.viz.picture import draw
from gtree.viz.plots import as_svg
from gtree.viz.report import html_table

_DRAWN, _MOST_NODES, _MOST_PLOTTED = 20, 120, 30


def class_table(found: Mapping[str, Any]) -> list[list[str]]:
    """Return a header, and a row of scores for each class, from ``gtree.evaluate``'s result."""
    rows = [
        [
            label,
            *(f"{scores[key]:.3f}" for key in ("precision", "recall", "f1")),
            f"{scores['examples']:,}",
        ]
        for label, scores in found["classes"].items()
    ]
    return [["Class", "Precision", "Recall", "F1", "Examples"], *rows]


def confusion_table(found: Mapping[str, Any]) -> list[list[str]]:
    """Return the confusion matrix as rows of text: true labels down, predictions across."""
    labels, counts = found["confusion"]["labels"], found["confusion"]["counts"]
    rows = [[label, *(f"{n:,}" for n in row)] for label, row in zip(labels, counts, strict=True)]
    return [["Label \\ predicted", *labels], *rows]


def evaluation_page(found: Mapping[str, Any], model: Task, examples: Sequence[Data]) -> str:
    """Return an HTML page with the scores and pictures of the worst errors."""
    title = f"A model of the task {model.name}, on {found['examples']:,} examples"
    scores = [[name, f"{value:.4f}"] for name, value in found["metrics"].items()]
    parts = [f"<h1>{escape(title)}</h1>", html_table([["Metric", "Score"], *scores])]
    if "always" in found:
        always = found["always"]
        parts.append(
            f"<p>Always giving the label {escape(always['label'])} has accuracy "
            f"{always['accuracy']:.4f} and macro-F1 {always['macro_f1']:.4f}.</p>"
        )
    if "classes" in found:
        parts += ["<h2>By class</h2>", html_table(class_table(found))]
    if "confusion" in found:
        if len(found["classes"]) <= _MOST_PLOTTED:
            parts.append(f"<figure>{_matrix(**found['confusion'])}</figure>")
        else:
            parts.append(html_table(confusion_table(found)))
    shown = found["errors"][:_DRAWN]
    parts.append(f"<h2>The worst {len(shown)} of {len(found['errors']):,} errors</h2>")
    for error in shown:
        picture = _picture(model, examples[error["example"]])
        parts.append(
            f"<figure>{picture}<figcaption>{escape(_caption(error))}</figcaption></figure>"
        )
    return page(title, "\n".join(parts))


def _picture(model: Task, data: Data) -> str:
    """Draw an example, with the model's explanation if the model takes single texts."""
    if (data.num_nodes or 0) > _MOST_NODES:
        return ""
    return str(draw(data, model=model if len(model.inputs) == 1 else None))


def _caption(error: Mapping[str, Any]) -> str:
    gold, answer = _shown(error["label"]), _shown(error["predicted"])
    place = error["source"] or f"Example {error['example']}"
    word = f", at {error['word']!r}" if "word" in error else ""
    word = word or (f", at node {error['node']}" if "node" in error else "")
    sure = f" ({error['confidence']:.2f})" if "confidence" in error else ""
    return f"{place}{word}: the label is {gold}, and the model says {answer}{sure}."


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _matrix(labels: list[str], counts: list[list[int]]) -> str:
    """Each cell is shaded by its share of its row."""
    from matplotlib.figure import Figure

    side = 2.2 + 0.42 * len(labels)
    figure = Figure(figsize=(side + 0.5, side), layout="constrained")
    axes = figure.subplots()
    shares = [[count / max(sum(row), 1) for count in row] for row in counts]
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for y, (row, row_shares) in enumerate(zip(counts, shares, strict=True)):
        for x, (count, share) in enumerate(zip(row, row_shares, strict=True)):
            colour = "white" if share > 0.6 else "black"
            axes.text(
                x + 0.5, y + 0.5, str(count or ""), ha="center", va="center", color=colour, size=9
            )
    ticks, names = (
        [i + 0.5 for i in range(len(labels))],
        [printable(label[:24]) for label in labels],
    )
    axes.set_xticks(ticks, names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(ticks, names, parse_math=False)
    axes.set(xlabel="Predicted", ylabel="Label")
    axes.invert_yaxis()
    return as_svg(figure)
