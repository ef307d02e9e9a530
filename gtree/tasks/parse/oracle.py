"""What a greedy search should have done at each step, given the merges that it did make."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

Span = tuple[int, int]


class Choices(NamedTuple):
    """Every merge of two neighbours that was possible during the search of one sentence.

    Attributes:
        nodes: Left child, right child, start and end. The words come first, with children -1.
        offered: For each step and each merge that was possible then: the step, the merged node, and
            1 if that merge destroys no gold phrase that can still be built.
        made: The node of each merge that was made.
    """

    nodes: list[tuple[int, int, int, int]]
    offered: list[tuple[int, int, int]]
    made: list[int]


def replay(size: int, merged: Sequence[Span], gold: Collection[Span]) -> Choices:
    """Replay a search, and mark at each step the merges that would have been right.

    A merge removes the boundary between its two parts, and so destroys every unfinished gold phrase
    that begins or ends there.

    Args:
        size: The number of words.
        merged: The span of each merge that the search made, in order.
        gold: The spans of the gold phrases.
    """
    nodes = [(-1, -1, word, word + 1) for word in range(size)]
    needs: list[set[int]] = [set() for _ in range(size + 1)]  # The other end of each such phrase.
    for start, end in gold:
        if end - start > 1:
            needs[start].add(end)
            needs[end].add(start)

    def pair(left: int, right: int) -> int:
        nodes.append((left, right, nodes[left][2], nodes[right][3]))
        return len(nodes) - 1

    row, offered, made = list(range(size)), list[tuple[int, int, int]](), []
    pairs = [pair(word, word + 1) for word in range(size - 1)]
    for step, (start, end) in enumerate(merged):
        middles = [nodes[node][3] for node in row[:-1]]
        offered += ((step, merge, not needs[at]) for merge, at in zip(pairs, middles, strict=True))
        place = middles.index(next(at for at in middles if at > start))
        for other in needs[middles[place]]:
            needs[other].discard(middles[place])
        needs[start].discard(end)
        needs[end].discard(start)
        made.append(pairs.pop(place))
        row[place : place + 2] = made[-1:]
        for near in (place - 1, place):
            if 0 <= near < len(pairs):
                pairs[near] = pair(row[near], row[near + 1])
    return Choices(nodes, offered, made)
