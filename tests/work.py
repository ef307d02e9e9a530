"""The cost of a layer, counted and not timed."""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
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


class _Waits(TorchDispatchMode):
    def __init__(self, found):
        super().__init__()
        self.found = found

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        indices = args[1] if name in ("index", "index_put", "index_put_") else ()
        is_masked = any(index is not None and index.dtype == torch.bool for index in indices)
        if is_masked or name in ("nonzero", "masked_select", "_local_scalar_dense", "equal"):
            self.found[name] += 1
        return operation(*args, **(kwargs or {}))


class _Copies(TorchFunctionMode):
    def __init__(self, found):
        super().__init__()
        self.found = found

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.found["cpu"] += function is torch.Tensor.cpu
        return function(*args, **(kwargs or {}))


def waits(call):
    """Counts, on a CPU, the operations for which the host would have to wait for a GPU."""
    found = Counter()
    with _Copies(found), _Waits(found):
        call()
    return found


def work(layer, data):
    x = torch.randn(data.num_nodes, 3, requires_grad=True)
    with Work() as counted:
        layer(x, data.edge_index, data.edge_rank).sum().backward()
    return counted.elements
