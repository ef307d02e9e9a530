"""Reads Newick, the notation of phylogenetic trees, such as ``((A:0.1,B:0.2):0.3,C:0.4);``."""

import math
import re
from itertools import pairwise

from gtree.io.code.formulas import Tree, fault, tokens_of

_TOKEN = re.compile(r"\[[^\[\]]*+\]|'(?:[^']|'')*+'|[^\s(),:;\[]+|\S")
_MARKS = "(", ")", ",", ":", ";", "["


def newick(text: str) -> Tree:
    """A name after a closing bracket is the word of that inner node. Comments are dropped."""
    tokens = [token for token in tokens_of(text, _TOKEN) if token[0] != "[" or token == "["]
    tokens = tokens[:-1] if tokens[-1:] == [";"] else tokens
    tree, unclosed = Tree(), list[list[int]]()
    node = -1  # The node that a name or length would belong to.
    for before, token in pairwise([",", *tokens]):
        if before in ("(", ",") and token != "(":
            node = tree.add("")
        if before == ":":
            tree.lengths[node] = _length(token, text)
        elif token == "(" and before in ("(", ","):
            unclosed.append([])
        elif token in (",", ")"):
            if not unclosed:
                raise fault(
                    "a ')' closes nothing" if token == ")" else "a ',' is in no brackets", text
                )
            unclosed[-1].append(node)
            if token == ")":
                node = tree.attach(tree.add(""), unclosed.pop())
        elif token not in _MARKS and before in ("(", ",", ")"):
            is_quoted = len(token) > 1 and token[0] == token[-1] == "'"
            tree.words[node] = token[1:-1].replace("''", "'") if is_quoted else token
        elif token != ":" or node in tree.lengths:
            raise fault(f"{token[:20]!r} is out of place", text)
    if unclosed or tokens[-1:] == [":"]:
        raise fault("a '(' stays open" if unclosed else "a branch length is missing", text)
    return tree


def _length(token: str, text: str) -> float:
    try:
        if math.isfinite(length := float(token)):
            return length
    except ValueError:
        pass
    raise fault(f"the branch length {token[:20]!r} is no number", text)
