"""Arithmetic expressions as trees, their exact values, and the numbers in a text."""

from gtree.expressions.arithmetic import OPERATORS, Value, format_value
from gtree.expressions.notation import ExpressionError
from gtree.expressions.numbers import Number, find_numbers
from gtree.expressions.trees import evaluate, parse, to_infix, to_postfix, to_prefix
from gtree.expressions.unknowns import isolate

__all__ = [
    "OPERATORS",
    "ExpressionError",
    "Number",
    "Value",
    "evaluate",
    "find_numbers",
    "format_value",
    "isolate",
    "parse",
    "to_infix",
    "to_postfix",
    "to_prefix",
]
