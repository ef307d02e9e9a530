"""Images of the Relations Game, and each PrediNet head's two masks over an image or a tree."""

from collections.abc import Callable, Iterator
from itertools import groupby

from torch import Tensor
from torch_geometric.data import Data

from gtree.support.progress import printable
from gtree.tasks.game.encoder import SIDE, STRIDE, WINDOW
from gtree.tasks.game.propositions import Reading, places
from gtree.viz.canvas import MARGIN, Canvas
from gtree.viz.scene import Scene

_ZOOM, _GAP, _WIDTH = 3, 6, 960
_ORDER = ("first", "second")


def draw_image(image: Tensor, canvas: Canvas) -> None:
    """Draw one Relations Game image, enlarged."""
    canvas.place(MARGIN, MARGIN, 72 * _ZOOM, 72 * _ZOOM, _zoomed(_pixels(image), 2 * _ZOOM))


def draw_masks(reading: Reading, canvas: Canvas, tree: Callable[[Scene, Canvas], None]) -> None:
    """Below what the canvas holds, draw each head's two attention masks side by side.

    ``tree`` is the function that draws a tree, for an input that is not an image.
    """
    subject, masks = reading.subject, reading.propositions.masks
    x, y = float(MARGIN), canvas.height + MARGIN
    for head in range(masks.size(1) if len(masks) else 0):
        panels = [_panel(subject, mask, tree) for mask in masks[:, head].T]
        width = panels[0][0]
        if x > MARGIN and x + 2 * width > _WIDTH:
            x, y = MARGIN, canvas.height + _GAP
        for order, panel in zip(_ORDER, panels, strict=True):
            canvas.text(x + width / 2, y + 11, f"head {head}, {order}", small=True)
            canvas.place(x, y + 16, *panel)
            x += width + _GAP
        x += 2 * _GAP


def mask_lines(reading: Reading) -> Iterator[str]:
    """Yield a line of text for each head: the word or cell that each of its masks weighs most."""
    subject, masks = reading.subject, reading.propositions.masks
    for head in range(masks.size(1) if len(masks) else 0):
        weights, nodes = masks[:, head].max(0)
        names = (
            p.get("word") or "row {} column {}".format(*p["cell"])
            for p in places(subject, nodes.tolist())
        )
        first, second = (f"{n} ({w:.2f})" for n, w in zip(names, weights.tolist(), strict=True))
        yield printable(f"head {head}: {first}, {second}")


def _panel(
    subject: Data, mask: Tensor, tree: Callable[[Scene, Canvas], None]
) -> tuple[float, float, str]:
    if "image" not in subject:
        inner = Canvas()
        tree(Scene(subject, mask.tolist(), scale=(-1.0, 1.0)), inner)
        return inner.width + MARGIN, inner.height + MARGIN, inner.shapes()
    parts = [_pixels(subject.image)]
    for node, weight in enumerate(mask.tolist()):
        if weight >= 0.02:
            row, column = divmod(node, SIDE)
            parts.append(
                f'<rect x="{STRIDE * column + 0.4}" y="{STRIDE * row + 0.4}" '
                f'width="{WINDOW - 0.8}" height="{WINDOW - 0.8}" fill="#fff" fill-opacity="0.25" '
                f'stroke="#fff" stroke-width="0.8" opacity="{weight**0.5:.2f}">'
                f"<title>{weight:.2f}</title></rect>"
            )
    return 36 * _ZOOM, 36 * _ZOOM, _zoomed("".join(parts), _ZOOM)


def _pixels(image: Tensor) -> str:
    """A path for each colour, of its runs of pixels."""
    runs: dict[str, list[str]] = {}
    for y, row in enumerate(image[0].tolist()):
        x = 0
        for colour, same in groupby(row):
            length = len(list(same))
            runs.setdefault(bytes(colour).hex(), []).append(f"M{x} {y}h{length}v1h-{length}")
            x += length
    runs["000000"] = ["M0 0h36v36h-36"]
    return "".join(
        f'<path fill="#{colour}" shape-rendering="crispEdges" d="{"".join(steps)}"/>'
        for colour, steps in sorted(runs.items())
    )


def _zoomed(markup: str, zoom: int) -> str:
    return f'<g transform="scale({zoom})">{markup}</g>'
