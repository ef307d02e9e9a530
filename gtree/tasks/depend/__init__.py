"""A dependency parser for any treebank."""

from gtree.tasks.depend.decoding import best_tree
from gtree.tasks.depend.scoring import attachment_scores, document_scores
from gtree.tasks.depend.task import DependencyParser

__all__ = ["DependencyParser", "attachment_scores", "best_tree", "document_scores"]
