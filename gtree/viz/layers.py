"""Roots at the top and leaves at the bottom: phrase trees, DAGs and heaps."""

from statistics import fmean

from gtree.graph import Schedule, ordered_children
from gtree.viz.canvas import MARGIN, Canvas, text_width
from gtree.viz.scene import Scene

_GAP = 8


def draw_layers(scene: Scene, canvas: Canvas) -> None:
    """Draw each parent centred above its children."""
    data, children = scene.data, ordered_children(scene.data)
    schedule = Schedule(data.edge_index, data.num_nodes)
    phrases = all(
        bool(word) != bool(below) for word, below in zip(data.words, children, strict=True)
    )
    names = [word or tag for word, tag in zip(data.words, data.tags, strict=True)]
    notes = [tag if word else "" for word, tag in zip(data.words, data.tags, strict=True)]
    widths = [max(text_width(name) + 14, 20) for name in names]
    rooms = [max(w, text_width(note, 11)) + _GAP for w, note in zip(widths, notes, strict=True)]

    rows = (schedule.level.max() - schedule.level if phrases else schedule.reverse.level).tolist()
    step = 62 if any(note and below for note, below in zip(notes, children, strict=True)) else 40
    x, edge = [0.0] * data.num_nodes, float(MARGIN)
    leaves = [node for node, below in enumerate(children) if not below]
    for node in leaves if phrases else _leaves_in_order(children, rows):
        x[node], edge = edge + rooms[node] / 2, edge + rooms[node]
    by_row: dict[int, list[int]] = {}
    for node, row in enumerate(rows):
        by_row.setdefault(row, []).append(node)
    for row in sorted(by_row, reverse=True):
        for node in by_row[row]:
            x[node] = fmean(x[child] for child in children[node]) if children[node] else x[node]
        edge = MARGIN
        for node in sorted(by_row[row], key=x.__getitem__):
            x[node] = max(x[node], edge + rooms[node] / 2)
            edge = x[node] + rooms[node] / 2

    y = [MARGIN + step * row for row in rows]
    for number, (child, parent) in enumerate(data.edge_index.t().tolist()):
        start = y[parent] + (42 if notes[parent] else 22)
        # In a phrase tree a line drops straight past the rows between, where nothing stands.
        knee = y[parent] + step
        tip = "" if scene.importance is None else f"{scene.importance[number]:+.3f}"
        steps = f"M{x[parent]:.1f} {start}L{x[child]:.1f} {knee}V{y[child]}"
        if not phrases and knee < y[child]:  # Elsewhere it bends around them.
            aside = x[child] + (rooms[child] if x[child] > x[parent] else -rooms[child])
            steps = f"M{x[parent]:.1f} {start}Q{aside:.1f} {knee} {x[child]:.1f} {y[child]}"
        canvas.path(steps, scene.weight(number), tip)
        if scene.is_on_path(number):
            canvas.shade(steps)
    for node, name in enumerate(names):
        fill = scene.fill(node) or ("#f0f0f0" if data.words[node] or not name else "#fff")
        canvas.box(x[node], y[node], widths[node], 22, fill, scene.label(node))
        for span in scene.spans_at(node):
            canvas.frame(x[node], y[node], widths[node], 22, span)
        canvas.text(x[node], y[node] + 16, name)
        canvas.text(x[node], y[node] + 36, notes[node], small=True)


def _leaves_in_order(children: list[list[int]], depth: list[int]) -> list[int]:
    stack = [node for node in reversed(range(len(children))) if depth[node] == 0]
    leaves, seen = [], set()
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            stack += reversed(children[node])
            if not children[node]:
                leaves.append(node)
    return leaves
