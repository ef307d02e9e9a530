"""Texts with one or two marked spans, from strings, tables, SemEval's files and the like."""

from gtree.io.text.marked.files import marked_examples
from gtree.io.text.marked.graphs import from_marked
from gtree.io.text.marked.text import Marked, has_marks

__all__ = ["Marked", "from_marked", "has_marks", "marked_examples"]
