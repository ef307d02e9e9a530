"""Exact CKY, and the k best derivations in its chart.

``rules`` is ``(first, left, right, weight)``. Symbol A has the rules from ``first[A]`` to
``first[A + 1]``, and ``right`` is -1 in a unary one. Tags come first and have no rules, a unary
rule's child comes before its parent, and the last symbol is the start.

A chart has a row for each symbol. In it the spans of one width stand side by side, so one vector
operation applies a rule to many of them.
"""

from typing import Any

import numpy as np

from gtree.compiler.executors.cpu.kernel.vector import (
    helper,
    kernel,
    lanes,
    load,
    maximum,
    store,
    zeros,
)

END = np.iinfo(np.int32).min
"""Fills a derivation's row after its last step."""

_UNKNOWN, _NONE = -1, -2


@helper
def _cell(n: int, start: int, width: int) -> int:
    return (width - 1) * (2 * n + 2 - width) // 2 + start


@helper
def _left_widths(reach: Any, left: int, right: int, width: int) -> tuple[int, int]:
    low = max(reach[left, 0], width - reach[right, 1])
    return low, min(reach[left, 1], width - reach[right, 0]) + 1


@kernel
def fill(rules: Any, words: Any, chart: Any, reach: Any) -> None:
    """From each tag's score at each word, ``[tags, n]``, the best score of each symbol and span.

    ``reach`` gets each symbol's least and greatest width. Rows need a spare vector at their end.
    """
    first, left, right, weight = rules
    tags, n = words.shape
    for symbol in range(len(chart)):
        reach[symbol, 0], reach[symbol, 1] = n + 1, 0
    for width in range(1, n + 1):
        here, spans = _cell(n, 0, width), n - width + 1
        for symbol in range(len(chart)):
            for start in range(0, spans, lanes(chart)):
                best = zeros(chart) - np.inf
                if width == 1 and symbol < tags:
                    best = load(words, symbol, start)
                for rule in range(first[symbol], first[symbol + 1]):
                    a, b, by_rule = left[rule], right[rule], zeros(chart) - np.inf
                    if b < 0:
                        by_rule = load(chart, a, here + start)
                    else:
                        low, high = _left_widths(reach, a, b, width)
                        for split in range(low, high):
                            before = load(chart, a, _cell(n, start, split))
                            after = load(chart, b, _cell(n, start + split, width - split))
                            by_rule = maximum(by_rule, before + after)
                    best = maximum(best, by_rule + weight[rule])
                store(chart, symbol, here + start, best)  # What spills over is written again.
            for start in range(spans):
                if chart[symbol, here + start] > -np.inf:
                    reach[symbol, 0], reach[symbol, 1] = min(reach[symbol, 0], width), width
                    break


@helper
def _add_edge(
    rules: Any, chart: Any, reach: Any, n: int, edges: Any, scores: Any, new: int, after: int
) -> bool:
    """Give ``edges[new]``, whose item is set, the rule and split that rank next after an edge."""
    first, left, right, weight = rules
    symbol, start, width = edges[new, 0], edges[new, 1], edges[new, 2]
    bound = scores[after] if after >= 0 else chart[symbol, _cell(n, start, width)]
    passed = after < 0
    scores[new], edges[new, 3], edges[new, 5] = -np.inf, -1, _UNKNOWN
    for rule in range(first[symbol], first[symbol + 1]):
        a, b = left[rule], right[rule]
        low, high = (width, width + 1) if b < 0 else _left_widths(reach, a, b, width)
        for split in range(low, high):
            score = chart[a, _cell(n, start, split)] + weight[rule]
            if b >= 0:
                score += chart[b, _cell(n, start + split, width - split)]
            if score > scores[new] and (score < bound or (passed and score == bound)):
                scores[new], edges[new, 3], edges[new, 4] = score, rule, split
                if score == bound:
                    return True
            passed = passed or (rule == edges[after, 3] and split == edges[after, 4])
    return edges[new, 3] >= 0


@kernel
def best_derivations(
    rules: Any, chart: Any, reach: Any, n: int, steps: Any, totals: Any, scratch: Any
) -> int:
    """Fill rows of ``steps`` with rules in prefix order, a tag t as ``~t``; return how many.

    This is Lawler's method. An *edge* is an item (symbol, start, width) with a rule and a split.
    Each derivation follows an earlier one up to some step, there takes the item's next best edge,
    and from then on only best edges. The weights' sums must be exact, as ties are tested for.
    """
    _, left, right, _ = rules
    # An edge's columns: its item; rule and split; the item's next edge; the cell's next item.
    edges, scores, in_cell, taken, offers, best_offer, stack = scratch
    if chart[len(chart) - 1, _cell(n, 0, n)] == -np.inf:
        return 0
    count, source, turn = 0, 0, -1
    totals[0] = chart[len(chart) - 1, _cell(n, 0, n)]
    for row in range(len(steps)):
        stack[0, 0], stack[0, 1], stack[0, 2] = len(chart) - 1, 0, n
        depth, step = 1, 0
        while depth:
            depth -= 1
            symbol, start, width = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            if step <= turn:
                edge = taken[source, step] if step < turn else edges[taken[source, step], 5]
            else:
                cell = _cell(n, start, width)
                edge = in_cell[cell]
                while edge >= 0 and edges[edge, 0] != symbol:
                    edge = edges[edge, 6]
                if edge < 0:
                    edge, count = count, count + 1
                    edges[edge, 0], edges[edge, 1], edges[edge, 2] = symbol, start, width
                    edges[edge, 6], in_cell[cell] = in_cell[cell], edge
                    _add_edge(rules, chart, reach, n, edges, scores, edge, np.int64(-1))
            if step >= turn and edges[edge, 5] == _UNKNOWN:
                edges[count, 0], edges[count, 1], edges[count, 2] = symbol, start, width
                is_added = _add_edge(rules, chart, reach, n, edges, scores, count, edge)
                edges[edge, 5], count = (count, count + 1) if is_added else (_NONE, count)
            if step >= turn and edges[edge, 5] >= 0:
                offers[row, step] = totals[row] - scores[edge] + scores[edges[edge, 5]]

            rule, split = edges[edge, 3], edges[edge, 4]
            taken[row, step], steps[row, step] = edge, rule if rule >= 0 else ~symbol
            step += 1
            if rule >= 0 and right[rule] >= 0:
                stack[depth, 0], stack[depth, 1] = right[rule], start + split
                stack[depth, 2], depth = width - split, depth + 1
            if rule >= 0:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = left[rule], start, split
                depth += 1

        for changed in (source, row):
            for step in range(offers.shape[1]):
                if offers[changed, step] > offers[changed, best_offer[changed]]:
                    best_offer[changed] = step
        for other in range(row + 1):
            if offers[other, best_offer[other]] > offers[source, best_offer[source]]:
                source = other
        turn = best_offer[source]
        if row + 1 == len(steps) or offers[source, turn] == -np.inf:
            return row + 1
        totals[row + 1], offers[source, turn] = offers[source, turn], -np.inf
    return 0


def k_best(rules: Any, words: Any, k: int) -> tuple[Any, Any]:
    """The best derivations as rows of steps, at most ``k``, and their scores."""
    n, symbols = words.shape[1], len(rules[0]) - 1
    cells, length = n * (n + 1) // 2, 4 * n
    chart, reach = np.empty((symbols, cells + 32), np.float32), np.empty((symbols, 2), np.int64)
    fill(rules, words, chart, reach)
    steps, totals = np.full((k, length), END, np.int32), np.empty(k, np.float32)
    scratch = (
        np.empty((2 * k * length + 1, 7), np.int64),
        np.empty(2 * k * length + 1, np.float32),
        np.full(cells, -1),
        np.empty((k, length), np.int64),
        np.full((k, length), -np.inf, np.float32),
        np.zeros(k, np.int64),
        np.empty((n + 1, 3), np.int64),
    )
    count = best_derivations(rules, chart, reach, n, steps, totals, scratch)
    return steps[:count], totals[:count]
