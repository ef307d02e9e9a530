"""A frozen encoder's word features, computed once and kept in the user's cache."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch_geometric.data import Data

from gtree.nn import PretrainedEncoder
from gtree.support.cache import cached
from gtree.support.chunks import chunks

PIECES = ("piece_id", "piece_count", "text_size")

_AT_ONCE = 256


def with_features(encoder: PretrainedEncoder, graphs: Iterable[Data]) -> Iterator[Data]:
    """Give each encoded graph ``token_x``, a float16 row for each word, in place of its pieces."""
    for chunk in chunks(graphs, _AT_ONCE):
        keys = [_key(encoder, data) for data in chunk]
        stored = cached("feature", keys, lambda missing: _compute(encoder, missing), chunk)
        for data, content in zip(chunk, stored, strict=True):
            rows = np.frombuffer(content, "<f2").reshape(-1, encoder.out_channels)
            data.token_x = torch.from_numpy(rows.astype(np.float16))
            del data.piece_id, data.text_size
            yield data


def _key(encoder: PretrainedEncoder, data: Data) -> bytes:
    """The cache key. It ignores the tree, so that all layers share the features of a text."""
    parts = data.piece_id, data.piece_count[data.piece_count > 0], data.text_size
    return hashlib.sha256(f"{encoder.fingerprint}{[p.tolist() for p in parts]}".encode()).digest()


def _compute(encoder: PretrainedEncoder, graphs: list[Data]) -> list[bytes]:
    if not graphs:
        return []
    device = next(encoder.parameters()).device
    ids, counts, sizes = (torch.cat([data[key] for data in graphs]).to(device) for key in PIECES)
    with torch.no_grad():
        x = encoder(ids, counts[counts > 0], sizes).half().cpu()
    words = [int(data.piece_count.count_nonzero()) for data in graphs]
    return [rows.numpy().astype("<f2").tobytes() for rows in x.split(words)]
