"""matplotlib figures as SVG that is the same on every run."""

import io
from typing import Any


def as_svg(figure: Any) -> str:
    """Return a matplotlib figure as an ``<svg>`` element, without dates or random ids."""
    from matplotlib import rc_context

    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gtree"}), io.StringIO() as out:
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(out, format="svg", metadata=nothing)
        return "<svg" + out.getvalue().partition("<svg")[2]
