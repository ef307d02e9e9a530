"""A label, or several, for each sentence or graph."""

from gtree.tasks.classify.multilabel import MultiLabelClassifier
from gtree.tasks.classify.task import Classifier

__all__ = ["Classifier", "MultiLabelClassifier"]
