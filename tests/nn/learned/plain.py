"""The beam tree as its paper has it: every row copied, and every pair scored, at every step.

It shares only the noise and the parameters with ``LearnedTree``.
"""

import torch

from gtree.nn.learned import search


def leaves_of(cell, x):
    no_edges = torch.zeros(2, 0, dtype=torch.long)
    return cell(x, no_edges, no_edges[0], return_state=True)


def joined(cell, left, right):
    """The states of parents, from tuples with their children's states."""
    size = len(left[0])
    child = torch.arange(2 * size)
    edges = torch.stack([child, child % size])
    states = {
        f"{name}_j": torch.cat(pair)
        for name, *pair in zip(cell.state_names, left, right, strict=True)
    }
    x = left[0].new_zeros(size, cell.in_channels)
    inputs = cell._project({"x": x}, 1) if hasattr(cell, "_project") else {"x": x}
    inputs |= {"edge_rank": child // size, "level": 1, "keep": None}
    out = cell.propagate(edges, size=(2 * size, size), **inputs, **states)
    return out if isinstance(out, tuple) else (out,)


def _best(values, count, noisy):
    keys = values.detach()
    if noisy:
        keys = keys + torch.from_numpy(search.gumbel(*values.shape))
    places = keys.argsort(dim=-1, descending=True, stable=True)[..., :count]
    return values.gather(-1, places), places


def plain(layer, x, batch):
    """Return what ``layer(x, batch)`` does, if every graph has a token."""
    lengths, order = batch.bincount().sort(descending=True, stable=True)
    beam, results = layer.beam, []
    rows = [
        torch.nn.utils.rnn.pad_sequence([state[batch == graph] for graph in order], True)
        .unsqueeze(1)
        .expand(-1, beam, -1, -1)
        for state in leaves_of(layer.cell, x)
    ]
    score = x.new_full((len(order), beam), -torch.inf)
    score[:, 0] = 0
    while True:
        active = int((lengths > 1).sum())
        results.append((score[active:].softmax(1)[..., None] * rows[0][active:, :, 0]).sum(1))
        if not active:
            return torch.cat(results[::-1])[order.argsort()]
        rows, score, lengths = [row[:active] for row in rows], score[:active], lengths[:active] - 1

        h, columns = rows[0], torch.arange(rows[0].size(2) - 1)
        s = layer.score_pairs(h[:, :, :-1].flatten(0, 2), h[:, :, 1:].flatten(0, 2))
        s = s.view(active, beam, -1).masked_fill(columns >= lengths[:, None, None], -torch.inf)
        gains, places = _best(s.log_softmax(2), beam, layer.training)
        score, kept = _best((score[..., None] + gains).flatten(1), beam, layer.training)

        place = places.flatten(1).gather(1, kept)[..., None, None]
        rows = [row[torch.arange(active)[:, None], kept // places.size(2)] for row in rows]
        left, right = (
            [row.take_along_dim(place + side, 2).flatten(0, 2) for row in rows] for side in (0, 1)
        )
        columns = columns[:, None]
        rows = [
            torch.where(
                columns == place,
                parent.view(active, beam, 1, -1),
                torch.where(columns < place, row[:, :, :-1], row[:, :, 1:]),
            )
            for row, parent in zip(rows, joined(layer.cell, left, right), strict=True)
        ]
