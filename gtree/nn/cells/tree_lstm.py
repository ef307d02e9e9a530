"""What the two Tree-LSTMs of Tai, Socher and Manning (2015) share: parameters and gates."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, UninitializedParameter
from torch.nn.functional import linear
from torch.nn.parameter import is_lazy

from gtree.graph import Schedule
from gtree.nn.cells.projecting import Projecting
from gtree.nn.fusion import types_of
from gtree.nn.tree_conv import CellArgument


class TreeLSTMBase(Projecting):
    """The base of the two Tree-LSTMs, which holds their parameters.

    These are ``W_iou``, ``W_f``, ``U_iou``, ``U_f``, ``b_iou`` and ``b_f``. A name that ends in
    ``iou`` stacks the rows of the input gate i, the output gate o and the candidate u.
    """

    state_names = ("h", "c")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        slots: int,
        *,
        dropout: float,
        leaves_only: bool,
        backend: str,
        flow: str,
    ) -> None:
        super().__init__(in_channels, out_channels, backend=backend, flow=flow)
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {dropout}.")
        self.dropout = dropout
        d = out_channels
        self.W_iou = UninitializedParameter()
        self.W_f = None if leaves_only else UninitializedParameter()
        self.U_iou = Parameter(torch.empty(3 * d, slots * d))
        self.U_f = Parameter(torch.empty(slots * d, slots * d))
        self.b_iou = Parameter(torch.empty(3 * d))
        self.b_f = Parameter(torch.empty(d))
        self.reset_parameters()
        if in_channels > 0:
            self._create_input_weights(in_channels)

    def reset_parameters(self) -> None:
        """Initialise all weights as ``torch.nn.LSTM`` does."""
        super().reset_parameters()
        for parameter in self.parameters(recurse=False):
            if not is_lazy(parameter):
                self._draw(parameter)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool = False,
        **kwargs: CellArgument,
    ) -> Tensor | tuple[Tensor, ...]:
        """Return each node's h. See :meth:`TreeConv.forward` for the arguments."""
        if self.in_channels == -1:
            self._create_input_weights(x.size(-1))
        keep = None
        if self.training and self.dropout > 0:
            draws = torch.rand(len(x), self.out_channels, device=x.device)
            keep = draws.ge_(self.dropout).to(x.dtype).div_(1 - self.dropout)
        return super().forward(
            x,
            edge_index,
            edge_rank,
            keep=keep,
            schedule=schedule,
            return_state=return_state,
            **kwargs,
        )

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        self._check_weights(x)
        if self.W_f is None:
            x = torch.where(schedule.level.unsqueeze(1) == 0, x, 0)
        return super().prepare(x, schedule, **kwargs)

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        x, W_f = inputs["x"], self.W_f
        x_f = self.b_f.expand(x.size(0), -1) if W_f is None else linear(x, W_f, self.b_f)
        if W_f is None and level:
            return inputs | {"x_iou": self.b_iou.expand(x.size(0), -1), "x_f": x_f}
        return inputs | {"x_iou": linear(x, self.W_iou, self.b_iou), "x_f": x_f}

    @staticmethod
    def _finish(iou: Tensor, kept_c: Tensor, keep: Tensor | None) -> tuple[Tensor, Tensor]:
        i, o, u = iou.tensor_split(3, dim=1)
        u = u.tanh() if keep is None else u.tanh() * keep
        c = i.sigmoid() * u + kept_c
        return o.sigmoid() * c.tanh(), c

    def _check_weights(self, x: Tensor) -> None:
        """torch's own errors would name neither the weight nor the cure."""
        d, below = self.out_channels, getattr(self, "arity", 1) * self.out_channels
        shapes = {"W_iou": [3 * d, x.size(1)], "U_iou": [3 * d, below], "U_f": [below, below]}
        dtype = types_of(self, x).states
        for name, shape in shapes.items():
            w = getattr(self, name)
            if (w.dtype, list(w.shape), w.device) != (dtype, shape, x.device):
                raise ValueError(
                    f"For this x, {name} must be {dtype} of shape {shape} on {x.device}; it is "
                    f"{w.dtype} of shape {list(w.shape)} on {w.device}. "
                    "Convert the layer or x with .to()."
                )

    def _draw(self, parameter: Tensor) -> None:
        bound = self.out_channels**-0.5
        torch.nn.init.uniform_(parameter, -bound, bound)

    def _create_input_weights(self, in_channels: int) -> None:
        self.in_channels = in_channels
        for weight, gates in ((self.W_iou, 3), (self.W_f, 1)):
            if weight is not None:
                with torch.inference_mode(False):
                    weight.materialize((gates * self.out_channels, in_channels))
                    self._draw(weight)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # A parameter that has no shape yet cannot be detached.
        super()._save_to_state_dict(destination, prefix, keep_vars or self.in_channels == -1)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        stored = state_dict.get(f"{prefix}W_iou")
        if self.in_channels == -1 and stored is not None and not is_lazy(stored):
            self._create_input_weights(stored.size(1))
        super()._load_from_state_dict(state_dict, prefix, *args)
