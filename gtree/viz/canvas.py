"""SVG shapes. All text passes through :func:`escape`."""

import html
from collections.abc import Sequence

from rich.cells import cell_len

from gtree.support.progress import printable

MARGIN = 12
INK, FAINT, STRONG = "#1f2328", "#59636e", "#7a3db8"


def escape(text: object) -> str:
    """Escape a text for HTML or XML. Control characters, which XML forbids, are spelled out."""
    return html.escape(printable(str(text)))


def text_width(text: str, size: float = 14) -> float:
    """Estimate a text's width in pixels, generously. A Chinese character counts double."""
    shown = printable(text)
    return size * (0.56 * cell_len(shown) + 0.18 * sum(c.isupper() or c in "mw@%" for c in shown))


def _stroke(weight: float | None) -> str:
    if weight is None:
        return f'stroke="{FAINT}" stroke-width="1.2"'
    dashes = ' stroke-dasharray="5 3"' if weight < 0 else ""
    width, opacity = 1 + 3.5 * abs(weight), 0.3 + 0.7 * abs(weight)
    return f'stroke="{STRONG}" stroke-width="{width:.2f}" opacity="{opacity:.2f}"{dashes}'


def _tooltip(text: str) -> str:
    return f"<title>{escape(text)}</title>" if text else ""


class Canvas:
    """An SVG drawing that grows to hold whatever is drawn on it. Text lies above the lines."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._texts: list[str] = []
        self.width = self.height = 0.0

    def text(
        self, x: float, y: float, text: str, *, small: bool = False, halo: bool = False
    ) -> None:
        """Draw text centred on ``x``, with its baseline at ``y``. ``halo`` hides lines below."""
        size = 11 if small else 14
        style = f' font-size="{size}" fill="{FAINT}"' if small else ""
        if text and halo:  # A white outline would need paint-order, which converters ignore.
            reach, middle = 0.45 * text_width(text, size), y - size / 4
            self._line(x - reach, x + reach, middle, f'stroke="#fff" stroke-width="{size}"')
        if text:
            self._texts.append(f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(text)}</text>')
            self._reach(x + text_width(text, size) / 2, y + 4)

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, tip: str = ""
    ) -> None:
        """Draw a filled box centred on ``x``, with its top at ``y``. ``tip`` is its tooltip."""
        place = f'x="{x - width / 2:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}"'
        self._texts.append(f'<rect {place} rx="5" fill="{fill}">{_tooltip(tip)}</rect>')
        self._reach(x + width / 2, y + height)

    def frame(self, x: float, y: float, width: float, height: float, number: int) -> None:
        """Frame a box as part of marked span ``number``: solid for 1, dashed and larger for 2."""
        reach = 2 * (number - 1)
        place = f'x="{x - width / 2 - reach:.1f}" y="{y - reach:.1f}" '
        place += f'width="{width + 2 * reach:.1f}" height="{height + 2 * reach}"'
        dashes = ' stroke-dasharray="4 2"' if number > 1 else ""
        self._texts.append(
            f'<rect {place} rx="5" fill="none" stroke="{INK}" stroke-width="1.5"{dashes}/>'
        )
        self._reach(x + width / 2 + reach, y + height + reach)

    def shade(self, steps: str) -> None:
        """Highlight the SVG path ``steps`` with a broad stripe below all lines."""
        self._lines.insert(0, f'<path d="{steps}" fill="none" stroke="#ffe27a" stroke-width="7"/>')

    def path(self, steps: str, weight: float | None, tip: str = "") -> None:
        """Draw the SVG path ``steps``.

        ``weight`` runs from -1 to 1. Its size makes the line thicker and darker, and a negative
        weight makes it dashed.
        """
        title = _tooltip(tip)
        self._lines.append(f'<path d="{steps}" fill="none" {_stroke(weight)}>{title}</path>')

    def place(self, x: float, y: float, width: float, height: float, markup: str) -> None:
        """Insert finished SVG markup, with its top left corner at ``x`` and ``y``."""
        self._texts.append(f'<g transform="translate({x:.1f} {y:.1f})">{markup}</g>')
        self._reach(x + width, y + height)

    def extend_to(self, x: float, y: float) -> None:
        """Grow the canvas to include this point."""
        self._reach(x, y)

    def shapes(self) -> str:
        """Return the markup of all shapes, without the ``<svg>`` element around them."""
        return "\n".join([*self._lines, *self._texts])

    def footer(self, legend: list[tuple[str, str]], *captions: str) -> None:
        """Below the drawing, add a coloured box for each ``(label, fill)``, then the captions."""
        x, y, room = float(MARGIN), self.height + 14, max(self.width, 360)
        for label, fill in legend:
            width = text_width(label, 11) + 14
            if x > MARGIN and x + width > room:
                x, y = MARGIN, y + 24
            self.box(x + width / 2, y, width, 19, fill)
            self._start(x + 7, y + 13.5, label, INK)
            x += width + 6
        for caption in filter(None, captions):
            self._start(MARGIN, self.height + 20, caption, FAINT)

    def key_to_lines(self, meanings: Sequence[tuple[float, str]]) -> None:
        """Below the drawing, add a labelled sample line for each ``(weight, meaning)``."""
        for weight, meaning in meanings:
            y = self.height + 18
            self._line(MARGIN, MARGIN + 30, y - 4, _stroke(weight))
            self._start(MARGIN + 38, y, meaning, FAINT)

    def svg(self, title: str) -> str:
        """Return the finished SVG document."""
        width, height = round(self.width + MARGIN), round(self.height + MARGIN)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
                f'width="{width}" height="{height}" role="img" aria-label="{escape(title)}" '
                f'font-family="sans-serif" font-size="14" text-anchor="middle" fill="{INK}">',
                '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
                *self._lines,
                *self._texts,
                "</svg>\n",
            ]
        )

    def _line(self, left: float, right: float, y: float, style: str) -> None:
        ends = f'x1="{left:.1f}" x2="{right:.1f}" y1="{y:.1f}" y2="{y:.1f}"'
        self._texts.append(f"<line {ends} {style}/>")

    def _start(self, x: float, y: float, text: str, fill: str) -> None:
        style = f'font-size="11" text-anchor="start" fill="{fill}"'
        self._texts.append(f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>')
        self._reach(x + text_width(text, 11), y + 4)

    def _reach(self, x: float, y: float) -> None:
        self.width, self.height = max(self.width, x), max(self.height, y)
