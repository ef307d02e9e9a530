"""A label for one marked span or two: an aspect's sentiment, or how two entities are related."""

from gtree.tasks.spans.scoring import semeval_f1
from gtree.tasks.spans.task import SpanClassifier

__all__ = ["SpanClassifier", "semeval_f1"]
