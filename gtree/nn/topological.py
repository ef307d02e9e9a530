"""A stock PyG convolution, run level by level."""

import re
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _NormBase
from torch_geometric.nn import Linear, MessagePassing, norm

from gtree.nn.tree_conv import TreeConv

_EDGE_ARGUMENTS = "edge_attr", "edge_weight", "edge_type"
_OVER_NODES = _NormBase, norm.GraphNorm, norm.PairNorm


class Topological(TreeConv):
    """Makes a tree layer of a PyG convolution, by running it level by level from the leaves up.

    ::

        h_v = act(conv(source: the finished h of v's children, target: x_v))

    One such layer thus spans a graph of any depth. The convolution must be *bipartite*: it must
    take source and target features as a pair. Sources have ``out_channels`` features and targets
    ``in_channels``, so make it with ``in_channels=(out, in)``, or with one size for both. A
    convolution that adds self-loops, as ``GATv2Conv`` does by default, also gets x_v as a source,
    so its two sizes must be equal.

    Args:
        conv: The convolution, such as ``SAGEConv``, ``GATv2Conv``, ``GINConv`` or
            ``TransformerConv``.
        act: An activation for each state. A bounded one, such as ``torch.tanh``, keeps deep graphs
            stable.
        flow: ``"source_to_target"`` runs from the leaves up, ``"target_to_source"`` from the roots
            down. Leave the flow of ``conv`` as it is.
        out_channels: The output size of ``conv``. Only needed if it cannot be read from ``conv``.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``. Pass
        ``edge_attr``, ``edge_weight`` or ``edge_type`` by keyword.

    Example::

        from torch_geometric.nn import SAGEConv

        layer = gtree.nn.Topological(SAGEConv((16, 8), 16), act=torch.tanh)
        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [1, 2]])
        print(layer(x, edge_index).shape)  # torch.Size([3, 16])
    """

    backends = ("propagate",)

    def __init__(
        self,
        conv: MessagePassing,
        *,
        act: Callable[[Tensor], Tensor] | None = None,
        flow: str = "source_to_target",
        out_channels: int | None = None,
    ) -> None:
        _check(conv)
        width, sizes = out_channels or _width(conv), getattr(conv, "in_channels", -1)
        source, target = (sizes, sizes) if isinstance(sizes, int) else sizes
        if source not in (-1, width):
            raise ValueError(
                f"{type(conv).__name__} reads {source} numbers from a child, whose state has "
                f"{width}. Make it with in_channels=({width}, {target})."
            )
        super().__init__(target, width, flow=flow)
        self.conv, self.act = conv, act
        self._edge_arguments = set(_EDGE_ARGUMENTS) & set(signature(conv.forward).parameters)

    def takes(self, name: str) -> bool:
        if name == "edge_attr" and getattr(self.conv, "edge_dim", 0) is None:
            return hasattr(self.conv, "nn")  # GINEConv adds it as it is; the others would drop it.
        return name in self._edge_arguments

    def aggregate(
        self,
        inputs: Tensor,
        index: Tensor,
        x: Tensor,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        conv, sources = self.conv, inputs
        has_loops = getattr(conv, "add_self_loops", False)
        if x.size(1) != self.out_channels and (has_loops or hasattr(conv, "eps")):
            advice = " Or make it with add_self_loops=False, residual=True." if has_loops else ""
            raise ValueError(
                f"{type(conv).__name__} adds a node's x to its children's states, so x needs "
                f"{self.out_channels} columns, got {x.size(1)}. Project x first.{advice}"
            )
        if has_loops:  # PyG then links source i to target i.
            sources = torch.cat([x, inputs])
        rows = torch.arange(len(sources) - len(inputs), len(sources), device=index.device)
        given = zip(_EDGE_ARGUMENTS, (edge_attr, edge_weight, edge_type), strict=True)
        on_edges = {name: value for name, value in given if value is not None}
        # An explainer's mask is for the whole graph, and has been applied to the inputs.
        explains, conv._explain = conv._explain, False
        try:
            return conv((sources, x), torch.stack([rows, index]), **on_edges)
        finally:
            conv._explain = explains

    def update(self, inputs: Tensor) -> Tensor:
        return inputs if self.act is None else self.act(inputs)

    def __repr__(self) -> str:
        return f"Topological({self.conv})"


def _check(conv: Any) -> None:
    name = type(conv).__name__
    if not isinstance(conv, MessagePassing) or isinstance(conv, TreeConv):
        raise ValueError(f"Topological takes a convolution of PyG, such as SAGEConv; got {name}.")
    x = next(iter(signature(conv.forward).parameters.values())).annotation
    if x is not Parameter.empty and not re.search("tuple|pair", str(x), re.IGNORECASE):
        raise ValueError(
            f"{name} is not bipartite: it does not take source and target features as a pair, "
            "which Topological needs to pass the children's states beside a node's x. Use "
            "SAGEConv, GraphConv, GATv2Conv, GINConv or TransformerConv."
        )
    if conv.flow != "source_to_target":
        raise ValueError(f"Give flow to Topological, and leave that of {name} as it is.")
    for module in conv.modules():
        if isinstance(module, _OVER_NODES):
            raise ValueError(
                f"{name} holds a {type(module).__name__}, which would normalise each level on its "
                "own. Use torch.nn.LayerNorm, or norm=None."
            )


def _width(conv: Any) -> int:
    if hasattr(conv, "out_channels"):
        return conv.out_channels * (conv.heads if getattr(conv, "concat", False) else 1)
    inner = getattr(conv, "nn", conv).modules()
    linears: list[Any] = [
        module for module in inner if isinstance(module, torch.nn.Linear | Linear)
    ]
    if not linears:
        raise ValueError(f"The output size of {type(conv).__name__} is unknown. Pass out_channels.")
    return getattr(linears[-1], "out_features", None) or linears[-1].out_channels
