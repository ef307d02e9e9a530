"""Tasks: each has its settings, reading, model, loss, metrics and answers."""

from gtree.encoders.base import Encoder
from gtree.encoders.config import EncoderConfig
from gtree.encoders.layers import LAYERS, LayerChoice
from gtree.encoders.tree import TreeEncoder
from gtree.encoders.words import WordEncoder
from gtree.support.options import Options, option
from gtree.support.registry import TASKS
from gtree.tasks.base import Task
from gtree.tasks.classify import Classifier, MultiLabelClassifier
from gtree.tasks.depend import DependencyParser
from gtree.tasks.explanation import Explanation
from gtree.tasks.game import ImageConfig, ImageEncoder, Player
from gtree.tasks.pairs.entail import Entailment
from gtree.tasks.pairs.relate import Relatedness
from gtree.tasks.parse import Bracketer, GreedyParser, Parser, PhraseParser
from gtree.tasks.recipe import Recipe
from gtree.tasks.regress import NodeRegressor, Regressor
from gtree.tasks.slots import Slots
from gtree.tasks.solve import Solver
from gtree.tasks.spans import SpanClassifier
from gtree.tasks.tag import Tagger


def task_named(name: str) -> type[Task]:
    """Return the task class that is registered under ``name``, such as ``"classify"``."""
    return TASKS.named(name)


__all__ = [
    "LAYERS",
    "TASKS",
    "Bracketer",
    "Classifier",
    "DependencyParser",
    "Encoder",
    "EncoderConfig",
    "Entailment",
    "Explanation",
    "GreedyParser",
    "ImageConfig",
    "ImageEncoder",
    "LayerChoice",
    "MultiLabelClassifier",
    "NodeRegressor",
    "Options",
    "Parser",
    "PhraseParser",
    "Player",
    "Recipe",
    "Regressor",
    "Relatedness",
    "Slots",
    "Solver",
    "SpanClassifier",
    "Tagger",
    "Task",
    "TreeEncoder",
    "WordEncoder",
    "option",
    "task_named",
]
