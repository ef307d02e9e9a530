"""The bidirectional LSTM of every model that reads a sequence."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence
from torch_geometric.data import Batch

from gtree.graph import Schedule
from gtree.graph.levels import Ints
from gtree.graph.transfer import to_device
from gtree.nn.cells.child_sum_tree_lstm import ChildSumTreeLSTM


class BiLSTM(torch.nn.Module):
    """An LSTM in each direction, along the chains of a graph. It is called like a tree layer.

    On a chain, a Tree-LSTM is an LSTM. So the weights are those of two Tree-LSTMs, whose fused
    sweep is the faster way on a CPU. Any other device runs ``torch.nn.LSTM`` on the same weights,
    unless a backend has been named or ``dropout`` is at work, which that class has no place for.

    Args:
        in_channels: Size of x.
        hidden: Size of each direction's state.
        dropout: Dropout on the candidate for the memory, while training.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` from each row to the next of its sequence ->
        ``h [N, 2 * hidden]``.
    """

    def __init__(self, in_channels: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.dropout = in_channels, 2 * hidden, dropout
        self.directions = torch.nn.ModuleList(
            ChildSumTreeLSTM(in_channels, hidden, dropout=dropout, flow=flow)
            for flow in ("source_to_target", "target_to_source")
        )

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
    ) -> Tensor:
        schedule = schedule or Schedule(edge_index, len(x))
        is_plain = self.directions[0].backend == "auto" and not (self.training and self.dropout)
        if is_plain and not x.is_cpu and len(x):
            return self.by_torch_lstm(x, schedule)
        return torch.cat([lstm(x, edge_index, schedule=schedule) for lstm in self.directions], 1)

    def by_torch_lstm(self, x: Tensor, schedule: Schedule) -> Tensor:
        """Compute ``forward`` in one call of ``torch.nn.LSTM``, without waiting for the device."""
        weights = _as_lstm(self.directions[0], "l0") | _as_lstm(self.directions[1], "l0_reverse")
        on_host = _packing_order(schedule)
        order, place = to_device([on_host, on_host.argsort()], x.device).chunk(2)
        rows = x.index_select(0, order).to(weights["weight_ih_l0"].dtype)
        packed = PackedSequence(rows, torch.tensor(schedule.level_nodes, device="cpu"))
        lstm = torch.nn.LSTM(
            self.in_channels, self.out_channels // 2, bidirectional=True, device="meta"
        )
        # Under autocast cuDNN would take float16 even for bfloat16, where no loss is scaled.
        with torch.autocast("cuda", enabled=False):
            states, _ = torch.func.functional_call(lstm, weights, (packed,))
        return states.data.index_select(0, place)


def chains(batch: Batch, key: str) -> tuple[Tensor, Schedule]:
    """Link each row of ``batch[key]`` to the next of its graph; return the edges and a schedule.

    A batch keeps its graphs' sizes on the host, so this does not wait for a GPU.
    """
    sizes, device = np.diff(batch._slice_dict[key].tolist()), batch[key].device
    owner = np.arange(len(sizes)).repeat(sizes)
    earlier = np.flatnonzero(owner[:-1] == owner[1:])
    edges = np.stack([earlier, earlier + 1])
    schedule = Schedule(torch.from_numpy(edges), len(owner))
    return to_device([edges], device), schedule.to(device)


def _as_lstm(layer: Any, suffix: str) -> dict[str, Tensor]:
    """One direction's weights by torch's names, with the gates in torch's order: i, f, u, o."""
    weights = {}
    for theirs, ours in (("weight_ih", "W"), ("weight_hh", "U"), ("bias_ih", "b")):
        i, o, u = getattr(layer, f"{ours}_iou").chunk(3)
        weights[f"{theirs}_{suffix}"] = torch.cat([i, getattr(layer, f"{ours}_f"), u, o])
    return weights | {f"bias_hh_{suffix}": torch.zeros_like(weights[f"bias_ih_{suffix}"])}


def _packing_order(schedule: Schedule) -> Ints:
    """The nodes as a ``PackedSequence`` has them: by step, and then the longest chain first."""
    plan, first = schedule.plan, np.arange(schedule.num_nodes)
    first[plan.order[plan.parent]] = plan.order[plan.child]
    for _ in range(schedule.num_levels.bit_length()):  # Each round doubles the way back.
        first = first[first]
    return np.lexsort((first, -np.bincount(first)[first], plan.level))
