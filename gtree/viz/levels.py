"""A DAG or a syntax tree in levels, with the roots on top and an arrow along each edge."""

from itertools import pairwise
from math import hypot
from statistics import fmean

from gtree.graph import Schedule, to_arcs
from gtree.viz.canvas import MARGIN, Canvas, text_width
from gtree.viz.scene import Scene

_STEP, _HEIGHT, _GAP, _LANE = 62, 22, 10, 14
_LONGEST_NAME = 40
_MOST_BENDS = 20_000
"""If routing the long edges around nodes needs more bends than this, they are drawn straight."""


def draw_levels(scene: Scene, canvas: Canvas) -> None:
    """Draw each node in the row of its depth, with an arrow from each child to its parent."""
    data, arcs = scene.data, to_arcs(scene.data)
    names = [_short(word or tag) for word, tag in zip(data.words, data.tags, strict=True)]
    widths = [max(text_width(name) + 14, 20) for name in names]
    rooms = [width + _GAP for width in widths]
    rows: list[int] = Schedule(data.edge_index, data.num_nodes).reverse.level.tolist()

    # An edge over several levels gets a point of its own in each, so that it passes no node.
    bends = sum(rows[arc.dependent] - rows[arc.head] - 1 for arc in arcs) <= _MOST_BENDS
    routes, below = [list[int]() for _ in arcs], [list[int]() for _ in rows]
    for edge in data.edge_rank.argsort(stable=True).tolist():
        child, parent, relation = arcs[edge]
        between = range(rows[parent] + 1, rows[child]) if bends else ()
        routes[edge] = [parent, *range(len(rows), len(rows) + len(between)), child]
        rows += between
        rooms += [_LANE] * len(between)
        below += ([] for _ in between)
        for upper, lower in pairwise(routes[edge]):
            below[upper].append(lower)
        labelled = routes[edge][1]
        rooms[labelled] = max(rooms[labelled], text_width(_short(relation), 11) + _GAP)

    x = _places(below, rows, rooms)
    y = [MARGIN + _STEP * row + _HEIGHT / 2 for row in rows]
    for edge, (parent, *others) in enumerate(routes):
        points = [(x[point], y[point]) for point in reversed(others)]
        points[0] = points[0][0], points[0][1] - _HEIGHT / 2
        reach = widths[parent] / 2 - 3
        port = max(-reach, min(reach, (points[-1][0] - x[parent]) / 5))
        points.append((x[parent] + port, y[parent] + _HEIGHT / 2))
        tip = "" if scene.importance is None else f"{scene.importance[edge]:+.3f}"
        canvas.path(_arrow(points), scene.weight(edge), tip)
        canvas.text(
            points[-2][0], y[others[0]] - 17, _short(arcs[edge].relation), small=True, halo=True
        )
    for node, name in enumerate(names):
        fill = scene.fill(node) or "#f0f0f0"
        canvas.box(x[node], y[node] - _HEIGHT / 2, widths[node], _HEIGHT, fill, scene.label(node))
        canvas.text(x[node], y[node] + 5, name)
    canvas.extend_to(max(x), max(y))


def _places(below: list[list[int]], rows: list[int], rooms: list[float]) -> list[float]:
    """Leaves from left to right, in order of rank, and each other point above its children."""
    x, edge, order = [0.0] * len(rows), float(MARGIN), dict[int, int]()
    waiting = [point for point in reversed(range(len(rows))) if rows[point] == 0]
    while waiting:
        if (point := waiting.pop()) not in order:
            order[point] = len(order)
            waiting += reversed(below[point])
            if not below[point]:
                x[point], edge = edge + rooms[point] / 2, edge + rooms[point]
    by_row: dict[int, list[int]] = {}
    for point in order:
        by_row.setdefault(rows[point], []).append(point)
    for row in sorted(by_row, reverse=True):
        edge = MARGIN
        for point in by_row[row]:
            wanted = fmean(x[lower] for lower in below[point]) if below[point] else x[point]
            x[point] = max(wanted, edge + rooms[point] / 2)
            edge = x[point] + rooms[point] / 2
    return x


def _arrow(points: list[tuple[float, float]]) -> str:
    (x0, y0), (x1, y1) = points[-2:]
    length = hypot(x1 - x0, y1 - y0)
    dx, dy = (x1 - x0) / length, (y1 - y0) / length
    left, right = ((x1 - 7 * dx + s * dy, y1 - 7 * dy - s * dx) for s in (3.5, -3.5))
    lines = (
        "L".join(f"{x:.1f} {y:.1f}" for x, y in line_points)
        for line_points in (points, [left, points[-1], right])
    )
    return "".join(f"M{line}" for line in lines)


def _short(name: str) -> str:
    return (
        name
        if len(name) <= _LONGEST_NAME
        else name[: _LONGEST_NAME - 1] + "\N{HORIZONTAL ELLIPSIS}"
    )
