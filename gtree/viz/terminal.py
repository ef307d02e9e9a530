"""A graph as an indented outline."""

from gtree.graph import root_mask, to_arcs
from gtree.support.progress import printable
from gtree.viz.scene import Scene


def outline(scene: Scene) -> str:
    """Return the graph as indented text, with one node on each line.

    A node with several parents has its children listed once; later it is marked with an arrow.
    """
    data, arcs = scene.data, to_arcs(scene.data)
    below: list[list[int]] = [[] for _ in range(data.num_nodes)]
    for edge in data.edge_rank.argsort(stable=True).tolist():
        below[arcs[edge].head].append(edge)
    roots = root_mask(data.edge_index, data.num_nodes).nonzero().flatten().tolist()
    stack = [(node, -1, "", "") for node in reversed(roots)]
    lines, seen = [], set()
    while stack:
        node, edge, branch, indent = stack.pop()
        name = " ".join(filter(None, (data.words[node], data.tags[node]))) or "•"
        if edge >= 0 and arcs[edge].relation:
            name = f"{arcs[edge].relation}: {name}"
        name += "".join(f"  <span {number}>" for number in scene.spans_at(node))
        if edge >= 0 and scene.is_on_path(edge):
            name += "  (path)"
        if label := scene.label(node):
            name += f"  [{label}]"
        if edge >= 0 and scene.importance is not None:
            name += f"  {scene.importance[edge]:+.2f}"
        if node in seen:
            name += " ↑"
        lines.append(branch + printable(name))
        for place, child_edge in enumerate(reversed([] if node in seen else below[node])):
            fork, rail = ("├─ ", "│  ") if place else ("└─ ", "   ")
            stack.append((arcs[child_edge].dependent, child_edge, indent + fork, indent + rail))
        seen.add(node)
    if scene.caption:
        lines.append(printable(scene.caption))
    return "\n".join(lines)
