"""The readers that take the place of a spaCy pipeline when the texts are formulas or code."""

from collections.abc import Callable
from functools import partial

from torch_geometric.data import Data

from gtree.graph.notation import BRACKETS, PYTHON, S_EXPRESSION
from gtree.io.code.formulas import read_formula
from gtree.io.code.python import from_ast

NOTATIONS: dict[str, Callable[[str], Data]] = {
    BRACKETS: partial(read_formula, notation=BRACKETS),
    S_EXPRESSION: partial(read_formula, notation=S_EXPRESSION),
    PYTHON: from_ast,
}
