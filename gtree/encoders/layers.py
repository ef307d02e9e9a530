"""The layers that a model may have: gtree's own, those that are registered, and a user's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree import nn
from gtree.encoders.config import EncoderConfig
from gtree.encoders.learned import OverLearnedTree
from gtree.graph.notation import BRACKETS, is_forest
from gtree.graph.plain import sentence_ranks
from gtree.io.text.tokens import TOKENS
from gtree.nn.baselines.sequences import CNN, GNN, DeepGNN
from gtree.nn.baselines.transformer import Transformer
from gtree.nn.bilstm import BiLSTM
from gtree.nn.rounds import Rounds
from gtree.support.registry import Registry, resolve
from gtree.transforms import Binarize, Chain, Vocabulary

Factory = Callable[..., torch.nn.Module]
"""A class or function that makes a layer from ``(in_channels, out_channels)``."""


@dataclass(frozen=True)
class LayerChoice:
    """An entry of ``LAYERS``: how to build a layer, and how to prepare its input.

    Attributes:
        build: Makes the layer from the encoder's configuration and vocabulary.
        transform: Reshapes each tree for the layer, as ``Binarize()`` does.
        arguments: The attributes of a batch that the layer gets as keywords, such as ``edge_type``.
        reads_tree: False for a baseline, which a comparison does not count as a tree model.
        defaults: Settings that replace the usual defaults when this layer is chosen.
        settings: Which of ``recurrent_dropout``, ``rank`` and ``tree_beam`` the layer uses.
        factory: A user's class or function, from which ``build`` was made.
        learns_tree: Whether the layer finds a tree of its own over the chain of tokens.
    """

    build: Callable[[EncoderConfig, Vocabulary], Any]
    transform: Callable[[Data], Data] | None = None
    arguments: tuple[str, ...] = ()
    reads_tree: bool = True
    defaults: Mapping[str, Any] = field(default_factory=dict)
    settings: tuple[str, ...] = ()
    factory: Factory | None = None
    learns_tree: bool = False


class ByName(torch.nn.Module):
    """Wraps a module that is not a ``TreeConv``, and passes it only the arguments that it names."""

    def __init__(self, module: torch.nn.Module, out_channels: int) -> None:
        super().__init__()
        self.module, self.out_channels = module, getattr(module, "out_channels", out_channels)
        self.asked = list(signature(module.forward).parameters)[1:]

    def forward(self, x: Tensor, edge_index: Tensor, edge_rank: Tensor, **given: Any) -> Tensor:
        given |= {"edge_index": edge_index, "edge_rank": edge_rank}
        h = self.module(x, **{name: given[name] for name in self.asked if name in given})
        if not isinstance(h, Tensor) or h.shape != (len(x), self.out_channels):
            raise ValueError(
                f"{type(self.module).__name__} must return a tensor of [nodes, out_channels], "
                f"here {[len(x), self.out_channels]}. If its output has another width, set that "
                "as the layer's attribute out_channels."
            )
        return h


def asked_by(layer: Any) -> set[str]:
    """Return the names of the arguments that a user's layer accepts."""
    if isinstance(layer, ByName):
        return set(layer.asked)
    in_cell = {name.removesuffix("_i").removesuffix("_j") for name in layer._user_args}
    named = {*signature(layer.prepare).parameters, *layer._prepared_from}
    return (in_cell | named) - set(layer.state_names)


def own_layer(factory: Factory, **details: Any) -> LayerChoice:
    """Wrap a user's class or factory. ``details`` are the keywords of :func:`register_layer`."""
    if isinstance(factory, torch.nn.Module) or not callable(factory):
        raise ValueError(
            "A layer is a name, a class, or a function of (in_channels, out_channels); got "
            f"an instance of {type(factory).__name__}."
        )
    wanted = signature(factory).parameters

    def build(config: EncoderConfig, vocabulary: Vocabulary) -> Any:
        sizes = {"num_relations": vocabulary.num_relations, "num_tags": vocabulary.num_tags}
        needed = {k: n for k, n in sizes.items() if k in wanted and wanted[k].default is _NONE}
        layer = factory(config.word_size, config.hidden, **needed)
        if not isinstance(layer, torch.nn.Module):
            raise ValueError(f"{name_of(factory)} must make a torch.nn.Module, got {layer!r}.")
        return layer if isinstance(layer, nn.TreeConv) else ByName(layer, config.hidden)

    if details.get("reads_tree") is None:
        details["reads_tree"] = getattr(getattr(factory, "func", factory), "reads_tree", True)
    if not details["reads_tree"] and details.get("transform") is None:
        details["transform"] = Chain()  # It cannot look at what it is not given.
    return LayerChoice(build, factory=factory, **details)


def own_factory(layer: Any) -> Any:
    """Return the class or factory that ``layer`` is or points to; ``None`` for a plain name."""
    if isinstance(layer, str):
        return resolve(layer) if ":" in layer and layer not in LAYERS else None
    return layer


def name_of(factory: Any) -> str:
    """Return the name of a user's layer or transform, as model folders and reports show it."""
    inner = getattr(factory, "func", factory)
    return getattr(inner, "__name__", type(inner).__name__).strip("<>")


_NONE = Parameter.empty

LAYERS: Registry[LayerChoice] = Registry(
    "layers", lambda _, given: given if isinstance(given, LayerChoice) else own_layer(given)
)
"""The layers that the setting ``layer`` can name. :func:`gtree.register_layer` adds to them."""


def register_layer(
    name: str,
    layer: Factory | LayerChoice,
    *,
    reads_tree: bool | None = None,
    transform: Callable[[Data], Data] | None = None,
    defaults: Mapping[str, Any] | None = None,
    replace: bool = False,
) -> None:
    """Make a layer known by name, to ``train``, ``compare``, ``load`` and the command line.

    Args:
        name: The name to register, such as ``"my-gru"``.
        layer: A ``TreeConv`` class, or any factory of ``(in_channels, out_channels)``. If building
            the layer needs other settings, give a :class:`LayerChoice`, and put ``reads_tree``,
            ``transform`` and ``defaults`` into that.
        reads_tree: False for a baseline, which then gets each sentence as a chain of words. By
            default the factory's attribute ``reads_tree``, or else True.
        transform: Reshapes each tree for this layer. By default, a cell of arity 2 gets
            ``Binarize``.
        defaults: Settings that replace the usual defaults when this layer is chosen.
        replace: Allow replacing a layer that already has this name.

    Example::

        gtree.register_layer("my-gru", gtree.nn.TreeGRU, defaults={"optimizer": "adam"})
        model = gtree.train("classify", "datasets/samples/reviews.csv", layer="my-gru", epochs=1)
    """
    if not isinstance(layer, LayerChoice):
        layer = own_layer(
            layer, reads_tree=reads_tree, transform=transform, defaults=defaults or {}
        )
    elif (reads_tree, transform, defaults) != (None, None, None):
        raise ValueError("Give reads_tree, transform and defaults to the LayerChoice itself.")
    LAYERS.add(name, layer, replace=replace)


def default_layer(graphs: Iterable[Data], *, ordered: bool | None = None) -> str:
    """Return the layer for ``layer="auto"``.

    Phrase trees get n-ary, and graphs whose siblings have an order get gated-sum. Other DAGs get
    gated-sum-unordered, since Child-Sum overflows on dense ones. All else gets child-sum.

    Args:
        graphs: The training graphs.
        ordered: Whether the schema gives siblings an order; ``None`` if there is no schema.
    """
    has_dag, has_ranks = False, bool(ordered)
    for data in (data for data in graphs if "words" in data):
        has_phrases = data.get("notation", BRACKETS) == BRACKETS and not all(data.words)
        if has_phrases and (any(data.words) or is_forest(data)):
            return "n-ary"
        if ordered and data.get("notation") != BRACKETS:
            break
        if ordered is not None or not (any(data.tags) or any(data.relations)):  # No parse.
            has_dag = has_dag or not is_forest(data)
            if ordered is None and not has_ranks:
                has_ranks = not torch.equal(data.edge_rank, sentence_ranks(data))
    return "gated-sum" if has_ranks else "gated-sum-unordered" if has_dag else "child-sum"


def usual_rivals(layer: str, *, typed: bool = True, sentences: bool = True) -> list[str]:
    """Return the models that a comparison trains by default, given the data's default layer."""
    trees = []
    if layer != "n-ary":
        trees = list(dict.fromkeys([layer, "child-sum", *(["child-sum-typed"] if typed else [])]))
    if not sentences:
        return ["bilstm", "transformer", "gcn", "gin", *(trees or ["n-ary", "gated"])]
    return ["bag", "lstm", "bilstm", "cnn", "gcn", *trees, "n-ary"]


def _child_sum(c: EncoderConfig, _: Vocabulary, **options: Any) -> nn.TreeConv:
    return nn.ChildSumTreeLSTM(c.word_size, c.hidden, dropout=c.recurrent_dropout, **options)


def _nary(c: EncoderConfig, _: Vocabulary) -> nn.TreeConv:
    leaves_only = not c.inner_inputs
    return nn.NaryTreeLSTM(
        c.word_size, c.hidden, dropout=c.recurrent_dropout, leaves_only=leaves_only
    )


def _gated_sum(c: EncoderConfig, v: Vocabulary, *, ordered: bool = True) -> nn.TreeConv:
    relations = v.num_relations if c.typed_edges else None
    layer = nn.GatedSum(c.word_size, c.hidden, ordered=ordered, num_relations=relations)
    if layer.e is not None:  # Relations differ from the start. Row 0 is for an unknown one.
        torch.nn.init.uniform_(layer.e[1:], -3, 3)
    return layer


def both_ways(up: nn.TreeConv, rounds: int | None) -> nn.Bidirectional:
    """Follow a layer with one from the top down, and repeat the two if there are ``rounds``.

    A mean over a node's parents stays in range however many it has, which a Tree-LSTM does not.
    """
    if not (rounds or isinstance(up, nn.GatedSum)):
        return nn.Bidirectional(up)
    size, flow = up.out_channels, "target_to_source"
    ordered, relations = (
        (up.ordered, up.num_relations) if type(up) is nn.GatedSum else (False, None)
    )
    down = nn.GatedSum(size, size, ordered=ordered, num_relations=relations, aggr="mean", flow=flow)
    return Rounds(up, down, rounds) if rounds and rounds > 1 else nn.Bidirectional(up, down)


def _mvrnn(c: EncoderConfig, v: Vocabulary) -> nn.TreeConv:
    if c.encoder is not None:
        raise ValueError(
            "The layer mvrnn learns word matrices, so it cannot read a pretrained encoder. "
            "Choose another layer, or leave out the encoder."
        )
    return nn.MVRNN(c.word_size, c.hidden, num_words=v.num_words, rank=c.rank or None, sparse=True)


def _sized(kind: Factory, **options: Any) -> Callable[[EncoderConfig, Vocabulary], Any]:
    return lambda c, _: kind(c.word_size, c.hidden, **options)


_DROPS = ("recurrent_dropout",)
_SMALL = {"hidden": 25, "optimizer": "adam"}
_SYMBOLIC = {"optimizer": "adam", "clip": 1.0, "average": 0.99, "hidden": 100}
_SYMBOLIC |= {"weight_decay": 0.0, "input_dropout": 0.0}
"""For formulas and graphs. Under Adam even a slight L2 penalty wipes out a deep leaf's signal."""
_LSTM = LayerChoice(_child_sum, settings=_DROPS)

BUILT_IN = {
    "child-sum": _LSTM,
    "child-sum-typed": LayerChoice(
        lambda c, v: _child_sum(c, v, num_relations=v.num_relations),
        arguments=("edge_type",),
        settings=_DROPS,
    ),
    "n-ary": LayerChoice(_nary, Binarize(), settings=_DROPS),
    "gated-sum": LayerChoice(_gated_sum, defaults=_SYMBOLIC),
    "gated-sum-unordered": LayerChoice(partial(_gated_sum, ordered=False), defaults=_SYMBOLIC),
    "attentive": LayerChoice(_sized(nn.AttentiveTreeLSTM)),
    "gru": LayerChoice(_sized(nn.TreeGRU)),
    "gated": LayerChoice(
        lambda c, _: nn.GatedRecursiveNet(c.word_size, c.hidden, dropout=c.recurrent_dropout),
        Binarize(),
        defaults={"optimizer": "adam"},  # At Adagrad's rate its loss can rise.
        settings=_DROPS,
    ),
    "trnn": LayerChoice(_sized(nn.TRNN), Binarize(), defaults=_SMALL),
    "mvrnn": LayerChoice(_mvrnn, Binarize(), ("word_id",), defaults=_SMALL, settings=("rank",)),
    "rntn": LayerChoice(
        lambda c, _: nn.RNTN(c.word_size, c.hidden, scale=2 / c.hidden), Binarize(), defaults=_SMALL
    ),
    "dag": LayerChoice(_sized(nn.DAGConv)),
    "dagnn": LayerChoice(_sized(nn.DAGNN)),
    "learned": LayerChoice(
        lambda c, _: OverLearnedTree(c),
        Chain(),
        reads_tree=False,
        defaults={"pipeline": TOKENS, "optimizer": "adam", "clip": 1.0, "weight_decay": 0.0},
        settings=(*_DROPS, "tree_beam"),
        learns_tree=True,
    ),
    "lstm": replace(_LSTM, transform=Chain(), reads_tree=False),
    "bilstm": LayerChoice(
        lambda c, _: BiLSTM(c.word_size, c.hidden, c.recurrent_dropout),
        Chain(),
        reads_tree=False,
        settings=_DROPS,
    ),
    "cnn": LayerChoice(_sized(CNN), Chain(), reads_tree=False),
    "transformer": LayerChoice(
        _sized(Transformer), Chain(), reads_tree=False, defaults={"optimizer": "adam"}
    ),
    "gcn": LayerChoice(_sized(GNN)),
    "gat": LayerChoice(_sized(GNN, attention=True)),
    "gin": LayerChoice(_sized(DeepGNN), defaults={"optimizer": "adam"}),
    "bag": LayerChoice(_sized(nn.BagOfVectors), reads_tree=False),
}
for _name, _choice in BUILT_IN.items():
    register_layer(_name, _choice)
