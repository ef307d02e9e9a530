"""Binary trees that are learned from a task's loss alone, with no parser."""

from gtree.nn.learned.layer import LearnedTree

__all__ = ["LearnedTree"]
