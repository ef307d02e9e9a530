"""Reads a trained PrediNet as facts: named objects, and relations between them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree import nn
from gtree.encoders.base import standardized
from gtree.encoders.tree import TreeEncoder
from gtree.graph.spans import token_spans
from gtree.io.images import as_images
from gtree.tasks.base import Task, as_text
from gtree.tasks.game.encoder import SIDE, ImageEncoder
from gtree.tasks.pairs.inputs import checked_pairs
from gtree.tasks.types import Answer, Inputs

RADIUS = 0.3
"""The default radius of mean shift. Masks that lie wholly on two different nodes are 1.41 apart."""

_MOST_SHIFTS = 100


class Reading(NamedTuple):
    """One image or sentence, and the layer's propositions about it alone."""

    subject: Data
    propositions: nn.Propositions


def find_objects(masks: Tensor, radius: float = RADIUS) -> tuple[Tensor, Tensor]:
    """Cluster the attention masks of one graph by mean shift, with a flat kernel.

    Args:
        masks: ``[N, heads, 2]``, as from :meth:`gtree.nn.PrediNet.propositions`.
        radius: A point moves to the mean of the masks within this Euclidean distance.

    Returns:
        The object of each mask, ``[heads, 2]``, and each object's mean mask, ``[objects, N]``.
            Objects are numbered in the order of the nodes on which they lie.
    """
    if not 0 < radius < float("inf"):
        raise ValueError(f"radius must be positive, got {radius}.")
    modes = points = masks.detach().flatten(1).T.double().cpu()
    for _ in range(_MOST_SHIFTS):
        near = (torch.cdist(modes, points) <= max(radius, 1e-6)).double()
        modes, before = near @ points / near.sum(1, keepdim=True), modes
        if torch.equal(modes, before):
            break
    distances, kept = torch.cdist(modes, modes), list[int]()
    for mode in near.sum(1).argsort(descending=True, stable=True).tolist():
        if (distances[mode, kept] > max(radius, 1e-6)).all():
            kept.append(mode)
    members = torch.nn.functional.one_hot(distances[:, kept].argmin(1)).double()
    means = members.T @ points / members.sum(0).unsqueeze(1)
    order = means.argmax(1).argsort(stable=True)
    return members[:, order].argmax(1).view(masks.shape[1:]), means[order].float()


def propositions(model: Task, inputs: Inputs, *, radius: float = RADIUS) -> list[Answer]:
    """List the objects and relations that a model's PrediNet finds in each image or text.

    Each head of a PrediNet attends to two places and relates them. Attention masks that are alike
    are grouped into one object.

    Args:
        model: A model that was trained with the readout ``predinet``.
        inputs: What the model's ``predict`` takes. A pair of texts gives two entries.
        radius: Masks within this distance are one object. A smaller radius finds more objects.

    Returns:
        For each input, ``objects`` and ``facts`` as JSON values. An object has its ``name``, its
            ``position`` in the layer's coordinates, its ``mask``, and the ``word`` or grid ``cell``
            on which most of the mask lies. A fact has its ``head``, the names of its ``first`` and
            ``second`` object, and the ``values`` of all relations.
    """
    return [_facts(reading, radius) for reading in readings(model, inputs)]


def find_layer(model: Task) -> nn.PrediNet:
    if not isinstance(layer := getattr(model.encoder, "readout", None), nn.PrediNet):
        raise ValueError("Only a model trained with --readout predinet has masks and facts.")
    return layer


def readings(model: Task, inputs: Any) -> list[Reading]:
    encoder, layer = model.encoder, find_layer(model)
    device, results = next(model.parameters()).device, []
    if isinstance(inputs, list | tuple) and not inputs:
        return []
    with model.inference():
        if isinstance(encoder, ImageEncoder):
            for image in as_images(inputs):
                sets = encoder.node_sets(Data(image=image.image.to(device)))
                subject = Data(image=image.image, pos=encoder.pos.cpu())
                results.append(Reading(subject, layer.propositions(*sets)))
        elif isinstance(encoder, TreeEncoder):
            texts = _texts(model, inputs)
            for text, tree in zip(texts, model.parse(texts), strict=True):
                batch = Batch.from_data_list([encoder.encode(tree, targets=False)]).to(device)
                added = {"pos": batch.pos.cpu(), "text": as_text(text)}
                subject = Data.from_dict(encoder.reshape(tree).to_dict() | added)
                results.append(
                    Reading(subject, layer.propositions(standardized(encoder(batch)), batch.pos))
                )
    return [
        Reading(data, nn.Propositions(*(t.cpu() for t in tensors))) for data, tensors in results
    ]


def _texts(model: Task, inputs: Any) -> list[Any]:
    if len(model.inputs) == 2:
        inputs = [text for pair in checked_pairs(inputs) for text in pair]
    return [inputs] if isinstance(inputs, str | Data) else list(inputs)


def _facts(reading: Reading, radius: float) -> dict[str, Any]:
    subject, (masks, values, _) = reading
    entry: dict[str, Any] = {} if "image" in subject else {"text": subject.text}
    if not len(masks):
        return entry | {"objects": [], "facts": []}
    named, means = find_objects(masks, radius)
    objects = [
        {"name": f"ob_{number}", **place, "position": _short(at), "mask": _short(mask)}
        for number, (mask, at, place) in enumerate(
            zip(means, means @ subject.pos, places(subject, means.argmax(1).tolist()), strict=True)
        )
    ]
    facts = [
        {"head": head, "first": f"ob_{a}", "second": f"ob_{b}", "values": _short(relations)}
        for head, ((a, b), relations) in enumerate(zip(named.tolist(), values[0], strict=True))
    ]
    return entry | {"objects": objects, "facts": facts}


def places(subject: Data, nodes: list[int]) -> list[dict[str, Any]]:
    """Each node's row and column in the grid, or its word or phrase."""
    if "image" in subject:
        return [{"cell": [node // SIDE, node % SIDE]} for node in nodes]
    spans, words = token_spans(subject), subject.words
    return [{"word": words[node] or as_text(words[slice(*spans[node])])} for node in nodes]


def _short(values: Tensor) -> list[float]:
    return [round(value, 4) + 0.0 for value in values.tolist()]
