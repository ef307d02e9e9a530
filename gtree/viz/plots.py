"""matplotlib figures as SVG that is the same on every run."""

import io
import warnings
from typing import Any

from gtree.support.progress import printable


def as_svg(figure: Any) -> str:
    """Return a matplotlib figure as an ``<svg>`` element, without dates or random ids."""
    from matplotlib import rc_context
    from matplotlib.text import Text

    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for text in figure.findobj(Text):
        text.set(text=printable(text.get_text()), parse_math=False)
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "gtree"}
    with rc_context(settings), warnings.catch_warnings(), io.StringIO() as out:
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(out, format="svg", metadata=nothing)
        return "<svg" + out.getvalue().partition("<svg")[2]
