"""Tasks: each has its model, loss, metrics and decoding."""

from gtree.tasks.base import Task
from gtree.tasks.classify import Classifier
from gtree.tasks.encoder import LAYERS, EncoderConfig, TreeEncoder
from gtree.tasks.relate import Relatedness

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classifier, Relatedness)}

__all__ = ["LAYERS", "TASKS", "Classifier", "EncoderConfig", "Relatedness", "Task", "TreeEncoder"]
