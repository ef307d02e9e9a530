"""Words in a row, with an arc from each head to its dependent."""

from itertools import accumulate

from gtree.graph import Arc, to_arcs
from gtree.viz.canvas import MARGIN, Canvas, text_width
from gtree.viz.scene import Scene

_STOREY, _PORT = 24, 7


def draw_arcs(scene: Scene, canvas: Canvas) -> None:
    """Draw the words in a row, with a labelled arc above them for each edge."""
    data, arcs = scene.data, to_arcs(scene.data)
    words = [word or "\N{EMPTY SET}" for word in data.words]
    storeys, ports = _storeys(arcs, len(words)), _ports(arcs, len(words))
    widths = [
        max(text_width(word), text_width(tag, 11)) + 14
        for word, tag in zip(words, data.tags, strict=True)
    ]
    for arc, offsets in zip(arcs, ports, strict=True):
        for node, offset in zip(arc[:2], offsets, strict=True):
            widths[node] = max(widths[node], 2 * abs(offset) + 8)
    gaps = [(a + b) / 2 + 6 for a, b in zip([0.0, *widths], widths, strict=False)]
    for edge in sorted(range(len(arcs)), key=storeys.__getitem__):
        left, right = sorted(arcs[edge][:2])
        needed = text_width(arcs[edge].relation, 11) + 18 + sum(map(abs, ports[edge]))
        gaps[right] += max(needed - sum(gaps[left + 1 : right + 1]), 0)
    x = [MARGIN + place for place in accumulate(gaps)]
    base = MARGIN + 6 + _STOREY * max(storeys, default=0)

    for edge, (dependent, head, relation) in enumerate(arcs):
        end, start = x[dependent] + ports[edge][0], x[head] + ports[edge][1]
        top, bend = base - _STOREY * storeys[edge], 8 if end > start else -8
        steps = (
            f"M{start:.1f} {base}V{top + 8}q0 -8 {bend} -8H{end - bend:.1f}q{bend} 0 {bend} 8"
            f"V{base - 2}m-3.5 -6l3.5 6l3.5 -6"
        )
        tip = "" if scene.importance is None else f"{scene.importance[edge]:+.3f}"
        canvas.path(steps, scene.weight(edge), tip)
        if scene.is_on_path(edge):
            canvas.shade(steps)
        canvas.text((start + end) / 2, top - 5, relation, small=True, halo=True)
    for node, word in enumerate(words):
        if fill := scene.fill(node):
            canvas.box(x[node], base + 2, widths[node], 24, fill, scene.label(node))
        for number in scene.spans_at(node):
            canvas.frame(x[node], base + 2, widths[node], 24, number)
        canvas.text(x[node], base + 19, word)
        canvas.text(x[node], base + 40, data.tags[node], small=True)


def _storeys(arcs: list[Arc], size: int) -> list[int]:
    """Each arc stands above all the shorter ones that it overlaps."""
    storeys, skyline = [0] * len(arcs), [0] * size
    for edge in sorted(range(len(arcs)), key=lambda e: abs(arcs[e].head - arcs[e].dependent)):
        left, right = sorted(arcs[edge][:2])
        storeys[edge] = max(skyline[left:right]) + 1
        skyline[left:right] = [storeys[edge]] * (right - left)
    return storeys


def _ports(arcs: list[Arc], size: int) -> list[list[float]]:
    """Offset each arc's two ends from the middles of their words, so that the arcs do not cross."""
    ends: list[list[tuple[bool, int, int, int]]] = [[] for _ in range(size)]
    for edge, (dependent, head, _) in enumerate(arcs):
        for end, (node, other) in enumerate([(dependent, head), (head, dependent)]):
            ends[node].append((other > node, -other, edge, end))
    ports = [[0.0, 0.0] for _ in arcs]
    for at_node in ends:
        for place, (*_, edge, end) in enumerate(sorted(at_node)):
            ports[edge][end] = _PORT * (place - (len(at_node) - 1) / 2)
    return ports
