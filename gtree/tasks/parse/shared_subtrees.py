"""Many binary trees over one sentence as a DAG.

A node is a row: category, left child, right child, start, end. A missing child is -1, and children
come before their parents.
"""

from typing import Any

from gtree.compiler.executors.cpu.kernel.vector import kernel
from gtree.tasks.parse.chart import END


@kernel
def share(steps: Any, n: int, tables: Any, nodes: Any, roots: Any, scratch: Any) -> int:
    """Turn derivations over n words into ``nodes``, each distinct subtree once; return how many.

    A rule makes the nodes ``made[first[rule] : first[rule + 1]]``, from the lowest up.
    """
    tag_category, is_binary, first, made = tables
    # Nodes are looked up in lists: one for each word, and one for the parents of each left child.
    head, following, stack = scratch
    count = 0
    for row in range(len(steps)):
        depth, word = 0, n
        for place in range(steps.shape[1] - 1, -1, -1):
            rule = steps[row, place]
            if rule == END:
                continue
            left, right, low, high = -1, -1, 0, 1
            if rule < 0:
                word -= 1
                start, end = word, word + 1
            else:
                low, high, depth = first[rule], first[rule + 1], depth - 1
                left = stack[depth]
                start, end = nodes[left, 3], nodes[left, 4]
                if is_binary[rule]:
                    depth -= 1
                    right, end = stack[depth], nodes[stack[depth], 4]
            for i in range(low, high):
                category = tag_category[~rule] if rule < 0 else made[i]
                key = word if rule < 0 else n + left
                node = head[key]
                while node >= 0 and (nodes[node, 0] != category or nodes[node, 2] != right):
                    node = following[node]
                if node < 0:
                    node, count = count, count + 1
                    nodes[node, 0], nodes[node, 1], nodes[node, 2] = category, left, right
                    nodes[node, 3], nodes[node, 4] = start, end
                    following[node], head[key], head[n + node] = head[key], node, -1
                left, right = node, -1
            stack[depth] = left
            depth += 1
        roots[row] = stack[0]
    return count


@kernel
def count_nodes(children: Any, sizes: Any) -> None:
    """``sizes``, all ones, gets the number of nodes in each subtree."""
    for node in range(len(children)):
        for side in range(2):
            if children[node, side] >= 0:
                sizes[node] += sizes[children[node, side]]


@kernel
def list_nodes(children: Any, roots: Any, listed: Any) -> None:
    """``listed`` gets the nodes of each root's tree in turn, parents before children."""
    done = end = 0
    for i in range(len(roots)):
        listed[end] = roots[i]
        end += 1
        while done < end:
            for side in range(2):
                if children[listed[done], side] >= 0:
                    listed[end] = children[listed[done], side]
                    end += 1
            done += 1
