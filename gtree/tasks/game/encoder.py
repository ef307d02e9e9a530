"""From an image to a grid of features, and from that to one row."""

from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.base import Encoder
from gtree.encoders.readouts import ANY_READOUT, build_readout
from gtree.support.options import Options, one_of, option, up_to
from gtree.support.services import service

SIDE, WINDOW, STRIDE = 5, 12, 6
"""The grid has SIDE x SIDE nodes, each of which sees WINDOW x WINDOW pixels."""

_CHANNELS = 32


class ImageConfig(Options, kw_only=False):
    """The settings from which an :class:`ImageEncoder` is built."""

    title = "Model"

    readout: str = option(
        "predinet",
        "The module that turns the CNN's grid of features into one vector: predinet, "
        "relation-network, attention, mlp1 or mlp2.",
        ANY_READOUT,
    )
    heads: int = option(
        32, "Number of PrediNet's heads. Other readouts get the same output size.", up_to(256)
    )
    relations: int = option(16, "Number of relations in each of those heads.", up_to(256))


class ImageOptions(ImageConfig):
    reuse: str | None = option(
        None, "The folder of a trained game model, whose weights are copied and frozen."
    )
    reuse_parts: str = option(
        "all",
        "What --reuse copies: all (the CNN and the readout), or only the cnn.",
        one_of(("all", "cnn")),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_used = bool(self.reuse) or self.reuse_parts == "all"
        self._require("reuse_parts", is_used, "used with reuse")


class ImageEncoder(Encoder):
    """Encodes an image by the CNN of Shanahan et al. (2020), and PrediNet or another readout."""

    options = (ImageOptions,)
    config_type = ImageConfig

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

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        encoder = super().for_training(graphs, settings, **parts)
        if settings.reuse is not None:
            source = service("load")(settings.reuse)
            if not isinstance(source.encoder, ImageEncoder):
                raise ValueError(
                    f"{settings.reuse} holds a {source.name} model, not one of a game."
                )
            encoder.reuse(source.encoder, readout=settings.reuse_parts == "all")
        return encoder

    def reuse(self, source: "ImageEncoder", *, readout: bool = True) -> None:
        """Take over a trained CNN, and unless told otherwise its readout, and freeze them."""
        if readout and source.config != self.config:
            theirs = ", ".join(f"{key} = {value}" for key, value in vars(source.config).items())
            raise ValueError(
                f"The reused model has {theirs}. Give the same, or reuse only its CNN."
            )
        for name in ("cnn", "readout") if readout else ("cnn",):
            part = self.get_submodule(name).requires_grad_(False)
            part.load_state_dict(source.get_submodule(name).state_dict())

    def node_sets(self, batch: Data) -> tuple[Tensor, Tensor, Tensor, int]:
        """Return the readout's arguments: node features, positions, each node's image, batch size.

        The nodes of an image run row by row.
        """
        size = len(batch.image)
        x = self.cnn(batch.image.permute(0, 3, 1, 2) / 256).relu().permute(0, 2, 3, 1)
        image = torch.arange(size * SIDE**2, device=x.device) // SIDE**2
        return x.reshape(-1, _CHANNELS), self.pos.repeat(size, 1), image, size

    def forward(self, batch: Data) -> Tensor:
        return self.readout(*self.node_sets(batch))
