"""Strings to ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import to_arcs
from gtree.transforms.require import require

NO_WORD = 0
UNKNOWN = 1


class Vocabulary(BaseTransform):
    """Turns strings into ids: ``word_id`` and ``tag_id`` for nodes, and ``edge_type`` for edges.

    Word id 0 means "no word", as at a phrase node, and 1 is any unknown word. Tag id 0 and edge
    type 0 are any unknown tag and relation. An edge's type is the relation of its child to its
    parent. Most vocabularies are made by :meth:`from_graphs`.

    Args:
        words: The known words. They get the ids from 2, in this order.
        tags: The known tags. They get the ids from 1.
        relations: The known relations. They get the ids from 1.
        lowercase: Look words up in lower case.

    Example::

        seen = gtree.graph.from_heads([1, -1], ["Dogs", "bark"])
        vocabulary = gtree.transforms.Vocabulary.from_graphs([seen])
        new = gtree.graph.from_heads([1, -1], ["Seals", "bark"])
        print(vocabulary(new).word_id)  # tensor([1, 3])
    """

    def __init__(
        self,
        words: Sequence[str],
        tags: Sequence[str] = (),
        relations: Sequence[str] = (),
        *,
        lowercase: bool = False,
    ) -> None:
        self.word_ids = _number(words, 2)
        self.tag_ids = _number(tags, 1)
        self.relation_ids = _number(relations, 1)
        self.lowercase = lowercase

    @classmethod
    def from_graphs(
        cls, graphs: Iterable[Data], *, lowercase: bool = False, min_count: int = 1
    ) -> Self:
        """Make a vocabulary of the words, tags and relations in some graphs.

        Args:
            graphs: The training graphs.
            lowercase: Store and look up words in lower case.
            min_count: Leave out the words that occur fewer times than this.
        """
        words: Counter[str] = Counter()
        tags, relations = set[str](), set[str]()
        for data in graphs:
            words.update(word.lower() if lowercase else word for word in data.words if word)
            tags.update(data.tags)
            several = "edge_relation" in data
            relations.update("|".join(data.relations).split("|") if several else data.relations)
        common = sorted(word for word, count in words.items() if count >= min_count)
        return cls(common, sorted(tags), sorted(relations), lowercase=lowercase)

    @property
    def num_words(self) -> int:
        """The number of word ids, including those for "no word" and for unknown words."""
        return len(self.word_ids) + 2

    @property
    def num_tags(self) -> int:
        """The number of tag ids, including the one for unknown tags."""
        return len(self.tag_ids) + 1

    @property
    def num_relations(self) -> int:
        """The number of edge types, including the one for unknown relations."""
        return len(self.relation_ids) + 1

    def number(self, words: Iterable[str]) -> list[int]:
        """The id of each word."""
        words = map(str.lower, words) if self.lowercase else words
        return [self.word_ids.get(word, UNKNOWN) if word else NO_WORD for word in words]

    def forward(self, data: Data) -> Data:
        require(self, data, "words", "tags", "relations")
        ids = [self.number(data.words), [self.tag_ids.get(tag, 0) for tag in data.tags]]
        data.word_id, data.tag_id = data.edge_index.new_tensor(ids, dtype=torch.long)
        types = [self.relation_ids.get(arc.relation, 0) for arc in to_arcs(data)]
        data.edge_type = data.word_id.new_tensor(types)
        return data

    def without_words(self) -> Self:
        """Return a vocabulary with the same tags and relations, to which every word is unknown."""
        return type(self)([], list(self.tag_ids), list(self.relation_ids))

    def to_dict(self) -> dict[str, Any]:
        """The arguments that make this vocabulary again, as JSON values."""
        return {
            "words": list(self.word_ids),
            "tags": list(self.tag_ids),
            "relations": list(self.relation_ids),
            "lowercase": self.lowercase,
        }

    def __repr__(self) -> str:
        return (
            f"Vocabulary(words={self.num_words}, tags={self.num_tags}, "
            f"relations={self.num_relations}, lowercase={self.lowercase})"
        )


def _number(strings: Sequence[str], start: int) -> dict[str, int]:
    return {string: i for i, string in enumerate(dict.fromkeys(strings), start)}
