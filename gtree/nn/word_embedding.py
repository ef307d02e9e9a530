"""Word vectors: learned for the training words, pretrained for all others."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch_geometric.data import Data

from gtree.io.text.vectors import WordVectors
from gtree.transforms.vocabulary import NO_WORD, UNKNOWN, Vocabulary

_LARGEST_SHARE = 1 / 16


class WordEmbedding(torch.nn.Module):
    """Turns word ids into ``x``, with learned vectors and optionally pretrained ones.

    A word of the vocabulary has a row of ``weight``, which starts as its pretrained vector. Any
    other word gets its pretrained vector unchanged, or else the row for unknown words. Phrase nodes
    get zeros.

    The pretrained table is not in the ``state_dict``. It is copied to a GPU if it takes at most a
    sixteenth of the GPU's memory. A larger table stays on the CPU, which makes each call slower.

    Args:
        vocabulary: The training words.
        channels: The vector size; not needed with ``vectors``.
        vectors: Pretrained vectors, from :func:`gtree.read_vectors`.
        freeze: Do not train ``weight``.
        sparse: Give ``weight`` sparse gradients, which only some optimisers take.

    Example::

        tree = gtree.graph.from_heads([1, -1], ["Dogs", "bark"])
        embedding = gtree.nn.WordEmbedding(gtree.transforms.Vocabulary.from_graphs([tree]), 8)
        print(embedding(embedding.encode(tree).word_id).shape)  # torch.Size([2, 8])
    """

    _copy: tuple[Tensor, Tensor] | None = None

    def __init__(
        self,
        vocabulary: Vocabulary,
        channels: int | None = None,
        *,
        vectors: WordVectors | None = None,
        freeze: bool = False,
        sparse: bool = False,
    ) -> None:
        super().__init__()
        if vectors is not None and channels is None:
            channels = vectors.table.size(1)
        if channels is None or (vectors is not None and vectors.table.size(1) != channels):
            raise ValueError("Give either the size of the word vectors, or pretrained vectors.")
        self.vocabulary, self.vectors = vocabulary, vectors
        self.channels, self.sparse = channels, sparse
        self.weight = torch.nn.Parameter(torch.empty(vocabulary.num_words, channels), not freeze)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.weight.uniform_(-0.05, 0.05)
        self.weight[[NO_WORD, UNKNOWN]] = 0
        if self.vectors is not None:
            rows = {i: self.vectors.find(word) for word, i in self.vocabulary.word_ids.items()}
            pretrained = {i: row for i, row in rows.items() if row is not None}
            self.weight[list(pretrained)] = self.vectors.table[list(pretrained.values())].to(
                self.weight
            )

    def encode(self, data: Data) -> Data:
        """Apply the vocabulary to a graph. Use this as a PyG transform, in place of the vocabulary.

        A word that has only a pretrained vector gets a ``word_id`` past the end of ``weight``.
        """
        data = self.vocabulary(data)
        if self.vectors is not None:
            data.word_id = data.word_id.new_tensor(self.number(data.words))
        return data

    def number(self, words: Sequence[str]) -> list[int]:
        """The ``word_id`` that :meth:`encode` gives each word."""
        ids = self.vocabulary.number(words)
        if self.vectors is not None:
            for place, word in enumerate(words):
                if ids[place] == UNKNOWN and (row := self.vectors.find(word)) is not None:
                    ids[place] = len(self.weight) + row
        return ids

    def forward(self, word_id: Tensor) -> Tensor:
        """Return ``[N, channels]``, the vector for each ``word_id`` that :meth:`encode` gave."""
        row = word_id - len(self.weight)
        unseen = row >= 0
        x = self._learned(word_id.masked_fill(unseen, NO_WORD))
        if self.vectors is None:
            return x
        if not x.is_cpu and (table := self._table_on(x.device, self.vectors.table)) is not None:
            return torch.where(unseen.unsqueeze(-1), table[row.clamp(min=0)].to(x), x)
        if unseen.any():
            x = x.index_put((unseen,), self.vectors.table[row[unseen].cpu()].to(x))
        return x

    def _learned(self, word_id: Tensor) -> Tensor:
        """Look ids up in ``weight``, with no gradient for the "no word" row.

        A padding index drops that row from a sparse gradient, which saves work on a CPU. On a GPU
        it would make the CPU wait for the count of rows, so there the row gets zeros instead.
        """
        if word_id.is_cpu or not self.sparse:
            return embedding(word_id, self.weight, NO_WORD, sparse=self.sparse)
        x = embedding(word_id, self.weight, sparse=True)
        return torch.where((word_id == NO_WORD).unsqueeze(-1), x.detach(), x)

    def _table_on(self, device: torch.device, table: Tensor) -> Tensor | None:
        """A copy of the pretrained table, kept for later calls; ``None`` if it is too large."""
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory
            if table.nbytes > _LARGEST_SHARE * memory:
                return None
        if self._copy is None or self._copy[0] is not table or self._copy[1].device != device:
            self._copy = table, table.to(device)
        return self._copy[1]

    def extra_repr(self) -> str:
        return f"{len(self.weight)}, {self.channels}"
