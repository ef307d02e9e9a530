"""A label for each sentence or graph."""

from gtree.tasks.classify.task import Classifier

__all__ = ["Classifier"]
