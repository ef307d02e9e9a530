"""The chart of docs/speed.md."""

from collections.abc import Mapping
from pathlib import Path

COLOURS = {
    "gtree": "#0072b2",
    "level loop": "#999999",
    "pytorch-tree-lstm": "#e69f00",
    "DGL": "#cc79a7",
}


def draw(times: Mapping[int, Mapping[str, float]], title: str, path: Path) -> None:
    """A panel for each batch size, with a bar for each contender's milliseconds."""
    from matplotlib.figure import Figure

    from gtree.viz.plots import as_svg

    figure = Figure(figsize=(10, 2.7), layout="constrained")
    panels = figure.subplots(1, len(times), sharey=True, squeeze=False)[0]
    for panel, (size, own) in zip(panels, times.items(), strict=True):
        names = [name for name in COLOURS if name in own]
        values = [own[name] for name in names]
        bars = panel.barh(names, values, color=[COLOURS[name] for name in names])
        ratios = [f"{values[0]:.3g} ms", *(f"{value / values[0]:.1f}x" for value in values[1:])]
        panel.bar_label(bars, ratios, padding=3)
        line = panel.axvline(own["floor"], color="black", linestyle=":", linewidth=1)
        panel.set(title=f"Batch of {size}", xlabel="ms a batch", xlim=(0, 1.22 * max(values)))
    panels[0].invert_yaxis()
    panels[-1].legend([line], ["floor"], loc="upper right", frameon=False)
    figure.suptitle(title)
    path.write_text(as_svg(figure), encoding="utf-8")
