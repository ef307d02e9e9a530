"""The results of a comparison, as a table and as a page with plots."""

from collections.abc import Mapping, Sequence
from typing import Any

from gtree.support.progress import printable
from gtree.viz.canvas import escape
from gtree.viz.page import page
from gtree.viz.plots import as_svg

Results = Mapping[str, Any]

_COLOURS = {"no tree": "#59636e", "tree": "#0969da", "control": "#d97706"}
_COLOURS |= {"learned tree": "#1a7f37"}
_LINES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D")]
_LINES += [("#59636e", "v"), ("#e69f00", "P"), ("#56b4e9", "X")]


def table(results: Results) -> list[list[str]]:
    """Return the results of ``gtree.compare`` as a header, and a row of text for each model."""
    rows = [["Model", "Sees", "Parameters", "Dev", "Test", f"Gain over {results['baseline']}"]]
    rows[0] += ["95% interval", "Epoch, s"]
    for name, model in results["models"].items():
        spread = "" if model["spread"] is None else f" ± {model['spread']:.3f}"
        low, high = model["interval"]
        gain = [f"{model['gain']:+.3f}", f"{low:+.3f} to {high:+.3f}"]
        rows.append(
            [
                *(name, model["kind"], f"{model['parameters']:,}", f"{model['dev']:.3f}"),
                f"{model['test']:.3f}{spread}",
                *(["", ""] if name == results["baseline"] else gain),
                f"{model['epoch_seconds']:.1f}",
            ]
        )
    return rows


def verdict(results: Results) -> str:
    """Sum up in words whether trees helped, claiming only what the confidence intervals support."""
    best, baseline = results["best_tree"], results["baseline"]
    if best is None:
        return "No model that sees the real trees was run." + _of_learned_trees(results)
    model, metric = results["models"][best], results["metric"]
    text = f"By dev {metric}, the best model with trees is {best}, and without them {baseline}. "
    text += f"On the test data {best} {_stands(model, baseline)}."
    if control := results["control"]:
        other = f"itself on its best control, {control['name']} trees"
        text += f" On the real trees {control['layer']} {_stands(control, other)}."
    text += _of_learned_trees(results)
    if len(results["seeds"]) == 1:
        text += (
            " With one seed the intervals leave out the luck of training, so rely on none of this."
        )
    if folds := results.get("folds"):
        text += f" The test scores are cross-validated, with {folds} folds."
    if always := results.get("always"):
        score = always["macro_f1" if metric == "macro_f1" else "accuracy"]
        text += f" Always giving the label {always['label']!r} scores {score:.3f}."
    if shared := results["overlap"]:
        text += f" {shared:,} test examples also occur in the training data."
    return text


def report(results: Results, pictures: Mapping[str, Sequence[tuple[str, str]]]) -> str:
    """Return the HTML report of a comparison.

    ``pictures`` maps each heading to the ``(caption, SVG)`` pairs that are shown under it.
    """
    title, sizes = f"Does syntax help on {results['data']}?", results["examples"]
    header, *rows = table(results)
    seeds = len(results["seeds"])
    of_seeds = f"the mean and standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    parts = [
        f"<h1>{escape(title)}</h1>",
        f"<p>{escape(verdict(results))}</p>",
        f"<figure><table>{_row(header, 'th')}{''.join(_row(row, 'td') for row in rows)}</table>",
        f"<figcaption>{escape(results['metric'])} at the best dev epoch: {of_seeds}, with "
        f"{sizes['train']:,} examples to train on, {sizes['dev']:,} for dev and "
        f"{sizes['test']:,} for test. An interval is from a paired bootstrap over test examples, "
        "widened by the spread over seeds. Parameters leave out the word vectors."
        "</figcaption></figure>",
        f"<figure>{_gains(results)}</figure>",
        "<h2>By length and depth</h2>",
        f"<figure>{by_size(results)}</figure>",
    ]
    for key in ("length", "depth"):
        groups = results["groups"][key]
        parts.append(f"<details><summary>All models by {key}</summary><figure><table>")
        parts.append(_row([key, *(f"{g['name']} ({g['examples']:,})" for g in groups)], "th"))
        for name, model in results["models"].items():
            parts.append(_row([name, *(f"{x:.3f}" for x in model[f"by_{key}"])], "td"))
        parts.append("</table></figure></details>")
    if scored := {name: m["by_class"] for name, m in results["models"].items() if "by_class" in m}:
        labels = list(next(iter(scored.values())))
        by_class = [[label, *(f"{f1[label]:.3f}" for f1 in scored.values())] for label in labels]
        parts += ["<h2>F1 by class</h2>", html_table([["Class", *scored], *by_class])]
    for heading, examples in pictures.items():
        if examples:
            parts.append(f"<h2>{escape(heading)}</h2>")
        parts += (f"<figure>{s}<figcaption>{escape(c)}</figcaption></figure>" for c, s in examples)
    settings = ", ".join(f"{key} = {value}" for key, value in results["settings"].items())
    parts.append(
        f"<p><small>Settings (hidden is the default layer's): {escape(settings)}</small></p>\n"
    )
    return page(title, "\n".join(parts))


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """Return rows of text as an HTML table. The first row is the header."""
    body = "".join(_row(row, "td") for row in rows[1:])
    return f"<figure><table>{_row(rows[0], 'th')}{body}</table></figure>"


def _learning(results: Results) -> list[str]:
    return [name for name, model in results["models"].items() if model["kind"] == "learned tree"]


def _of_learned_trees(results: Results) -> str:
    text = ""
    for name in _learning(results):
        model = results["models"][name]
        text += f" With trees of its own, {name} {_stands(model, results['baseline'])}."
        if f1 := model.get("tree_f1"):
            text += (
                f" Against the data's trees they have an unlabelled F1 of {f1['learned']:.3f}; "
                f"left-branching ones have {f1['left']:.3f}, and right-branching ones "
                f"{f1['right']:.3f}."
            )
    return text


def _stands(difference: Results, other: str) -> str:
    low, high = difference["interval"]
    words = "beats" if low > 0 else "loses to" if high < 0 else "cannot be told from"
    return f"{words} {other} ({difference['gain']:+.3f}, from {low:+.3f} to {high:+.3f})"


def _row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"


def _gains(results: Results) -> str:
    from matplotlib.figure import Figure

    models = results["models"]
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(models)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#d1d9e0")
    for kind, colour in _COLOURS.items():
        if of_kind := [(row, m) for row, m in enumerate(models.values()) if m["kind"] == kind]:
            rows = [row for row, _ in of_kind]
            axes.hlines(rows, *zip(*(m["interval"] for _, m in of_kind), strict=True), color=colour)
            axes.plot([m["gain"] for _, m in of_kind], rows, "o", color=colour, label=kind)
    axes.set_yticks(range(len(models)), list(map(printable, models)))
    axes.invert_yaxis()
    axes.set_xlabel(f"Gain in test {results['metric']} over {results['baseline']}, 95% interval")
    figure.legend(loc="outside right upper", frameon=False)
    return as_svg(figure)


def by_size(results: Results) -> str:
    """Each model's score against the length and depth of the test examples, as SVG.

    For sentences, only the best model of each kind is drawn.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    shown = [results["best_tree"], results["baseline"], (results["control"] or {}).get("name")]
    shown += _learning(results)
    if results.get("notation"):
        shown += [name for name, model in results["models"].items() if model["kind"] != "control"]
    names = {"length": "Symbols" if results.get("notation") else "Words", "depth": "Levels"}
    for axes, (key, name) in zip(figure.subplots(1, 2, sharey=True), names.items(), strict=True):
        sizes = [group["mean"] for group in results["groups"][key]]
        for number, label in enumerate(dict.fromkeys(filter(None, shown))):
            model = results["models"][label]
            line = {"tree": "-", "no tree": "--", "control": ":", "learned tree": "-."}[
                model["kind"]
            ]
            colour, marker = _LINES[number % len(_LINES)]
            style = {"color": colour, "marker": marker, "markersize": 4, "label": label}
            axes.plot(sizes, model[f"by_{key}"], linestyle=line, **style)
        seen = results["largest_in_training"][key]
        if seen is not None and seen < sizes[-1]:
            axes.axvspan(seen + 0.5, sizes[-1] + 0.5, color="#f0f2f4", zorder=0)
            axes.set_title("Shaded: larger than in training", size=9, color=_COLOURS["no tree"])
        axes.set_xlabel(name)
    figure.axes[0].set_ylabel(f"Test {results['metric']}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return as_svg(figure)
