"""From an image to a grid of features, and from that to one row."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.tasks.encoder import Encoder
from gtree.tasks.readouts import READOUT_SETTINGS, build_readout

SIDE, WINDOW, STRIDE = 5, 12, 6
"""The grid has SIDE x SIDE nodes, each of which sees WINDOW x WINDOW pixels."""

_CHANNELS = 32


@dataclass(frozen=True)
class ImageConfig:
    """:class:`gtree.training.Settings` describes the fields."""

    readout: str = "predinet"
    heads: int = 32
    relations: int = 16


class ImageEncoder(Encoder):
    """The CNN of Shanahan et al. (2020), and their central module or one of its rivals."""

    settings = (*READOUT_SETTINGS, "reuse", "reuse_parts")

    def __init__(self, config: ImageConfig) -> None:
        super().__init__()
        self.config = config
        self.cnn = torch.nn.Conv2d(3, _CHANNELS, WINDOW, STRIDE)
        self.readout = build_readout(
            config.readout, _CHANNELS, config.heads, config.relations, SIDE**2
        )
        self.out_channels = self.readout.out_channels
        steps = torch.arange(SIDE) / SIDE
        self.pos: Tensor
        self.register_buffer("pos", torch.cartesian_prod(steps, steps).flip(1), persistent=False)

    def reuse(self, source: "ImageEncoder", *, readout: bool = True) -> None:
        """Take over a trained CNN, and unless told otherwise its readout, and freeze them."""
        if readout and source.config != self.config:
            theirs = ", ".join(f"{key} = {value}" for key, value in vars(source.config).items())
            raise ValueError(
                f"The reused model has {theirs}. Give the same, or reuse only its CNN."
            )
        for name in ("cnn", "readout")[: 1 + readout]:
            part = self.get_submodule(name).requires_grad_(False)
            part.load_state_dict(source.get_submodule(name).state_dict())

    def node_sets(self, batch: Data) -> tuple[Tensor, Tensor, Tensor, int]:
        """The readout's arguments. The nodes of an image run row by row."""
        size = len(batch.image)
        x = self.cnn(batch.image.permute(0, 3, 1, 2) / 256).relu().permute(0, 2, 3, 1)
        image = torch.arange(size * SIDE**2, device=x.device) // SIDE**2
        return x.reshape(-1, _CHANNELS), self.pos.repeat(size, 1), image, size

    def forward(self, batch: Data) -> Tensor:
        return self.readout(*self.node_sets(batch))
