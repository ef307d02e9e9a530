"""Makes a plain PyG graph follow the convention, so that every transform and task can take it."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph.arcs import to_arcs
from gtree.graph.convention import STRING_KEYS, root_mask, sentence_places
from gtree.graph.direction import DOWN, UNSTATED, UP, check_direction

_NEEDED = ("edge_index", "edge_rank", "num_nodes", "root_mask", *STRING_KEYS)


def follows_convention(data: Data) -> bool:
    """Whether a graph has all of gtree's attributes, with roots and ranks that fit its edges.

    ``subgraph`` and PyG's transforms change the edges, but do not update the roots and ranks.
    """
    if not all(key in data for key in _NEEDED):
        return False
    if data.edge_rank.shape != data.edge_index.shape[1:]:
        return False
    return torch.equal(data.root_mask, root_mask(data.edge_index, data.num_nodes))


def completed(given: Data, *, check: bool = False) -> Data:
    """Return a copy of a graph with gtree's missing attributes added; the graph if none is missing.

    Siblings are ranked in sentence order. If the graph has no words, each node gets its number as
    its word, and the attribute ``wordless`` is set. Missing ``relations`` are filled with the
    numbers in ``edge_type``, if the graph has that. A graph that gtree did not build gets
    ``direction`` and ``ordered``, which :mod:`gtree.graph.direction` explains.

    Args:
        given: The graph.
        check: Also recompute ``root_mask`` and ``edge_rank`` if they no longer fit the edges.
    """
    if follows_convention(given) if check else all(key in given for key in _NEEDED):
        return given
    data = copy.copy(given) if type(given) is Data else Data.from_dict(given.to_dict())
    index = data.get("edge_index")
    if not isinstance(index, Tensor) or index.dim() != 2 or len(index) != 2:
        raise ValueError("A graph needs 'edge_index', a [2, edges] tensor from child to parent.")
    data.num_nodes = size = len(data.words) if "words" in data else given.num_nodes
    if index.is_floating_point() or (index.numel() and not 0 <= index.min() <= index.max() < size):
        raise ValueError(f"'edge_index' must hold integers from 0 to {size - 1}.")
    data.edge_index = index = index.long()
    if "root_mask" not in data:
        _take_direction_and_order(data)
        index = data.edge_index
    data.root_mask = root_mask(index, size)
    if "edge_rank" not in data or data.edge_rank.shape != index.shape[1:]:
        data.edge_rank = sentence_ranks(data)
    if "words" not in data:
        data.words, data.wordless = list(map(str, range(size))), True
    if "relations" not in data and "edge_type" in data:
        data.update(relations_of_edges(data, list(map(str, data.edge_type.tolist()))))
    return data.update({key: [""] * size for key in STRING_KEYS if key not in data})


def _take_direction_and_order(data: Data) -> None:
    if "ordered" not in data:
        data.ordered = "edge_rank" in data
    if "direction" not in data:
        data.direction = UNSTATED
    elif isinstance(data.direction, str) and data.direction != UNSTATED:
        check_direction(data.direction)
        if data.direction == DOWN:
            data.edge_index, data.direction = data.edge_index.flip(0), UP


def turned(given: Data) -> Data:
    """Return a copy of a graph with every edge reversed. Ranks that were given stay."""
    data = copy.copy(given)
    data.edge_index = index = given.edge_index.flip(0)
    data.root_mask = root_mask(index, data.num_nodes)
    places = set(zip(index[1].tolist(), data.edge_rank.tolist(), strict=True))
    if data.get("ordered") is not True or len(places) < data.num_edges:
        data.edge_rank = sentence_ranks(data)
    if "edge_relation" in data and "relations" in data:
        data.update(relations_of_edges(data, [arc.relation for arc in to_arcs(given)]))
    return data


def relations_of_edges(data: Data, kinds: Sequence[str]) -> dict[str, list[str] | Tensor]:
    """Return the ``relations`` and ``edge_relation`` that give each edge its kind."""
    of_nodes: list[list[str]] = [[] for _ in range(data.num_nodes)]
    places = []
    for child, kind in zip(data.edge_index[0].tolist(), kinds, strict=True):
        places.append(len(of_nodes[child]))
        of_nodes[child].append(kind.replace("|", "\N{BROKEN BAR}"))
    return {
        "relations": ["|".join(of_node) for of_node in of_nodes],
        "edge_relation": data.edge_index.new_tensor(places),
    }


def sentence_ranks(data: Data) -> Tensor:
    """An ``edge_rank`` that puts siblings in sentence order; without words, in node order."""
    index = data.edge_index
    place = sentence_places(index.t().tolist(), data.get("words", [""] * data.num_nodes))
    return _places(index[1], index.new_tensor(place)[index[0]].argsort(stable=True))


def where(data: Data) -> str:
    """The graph's ``source`` as a prefix for an error message, or ``""`` if it has none."""
    return f"{data.source}: " if "source" in data else ""


def _places(group: Tensor, order: Tensor) -> Tensor:
    """Each edge's place among those of its group, when they come in this order."""
    order = order[group[order].argsort(stable=True)]
    first = torch.searchsorted(group[order], group[order])
    return torch.empty_like(group).index_put(
        (order,), torch.arange(len(group), device=group.device) - first
    )
