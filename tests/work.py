"""The cost of a layer, counted and not timed."""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Work(TorchDispatchMode):
    """Counts the elements that torch operations produce, views aside."""

    def __init__(self):
        super().__init__()
        self.elements = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            tensors = (leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor))
            self.elements[operation] += sum(tensor.numel() for tensor in tensors)
        return result


def work(layer, data):
    x = torch.randn(data.num_nodes, 3, requires_grad=True)
    with Work() as counted:
        layer(x, data.edge_index, data.edge_rank).sum().backward()
    return counted.elements
