"""Math word problems: from a text to an expression over its numbers."""

from gtree.tasks.solve.task import Solver

__all__ = ["Solver"]
