"""Tasks: each has its model, loss, metrics and decoding."""

from gtree.tasks.base import Task
from gtree.tasks.classify import Classifier
from gtree.tasks.encoder import LAYERS, Encoder, EncoderConfig, TreeEncoder, WordEncoder
from gtree.tasks.entail import Entailment
from gtree.tasks.game import ImageConfig, ImageEncoder, Player
from gtree.tasks.parse import Bracketer, Parser, PhraseParser
from gtree.tasks.regress import Regressor
from gtree.tasks.relate import Relatedness
from gtree.tasks.slots import Slots
from gtree.tasks.solve import Solver
from gtree.tasks.tag import Tagger

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        *(Classifier, Regressor, Relatedness, Entailment, Tagger),
        *(Slots, Parser, Bracketer, Solver, Player),
    )
}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise ValueError(f"The tasks are {', '.join(TASKS)}; got {name!r}.")
    return TASKS[name]


__all__ = [
    "LAYERS",
    "TASKS",
    "Bracketer",
    "Classifier",
    "Encoder",
    "EncoderConfig",
    "Entailment",
    "ImageConfig",
    "ImageEncoder",
    "Parser",
    "PhraseParser",
    "Player",
    "Regressor",
    "Relatedness",
    "Slots",
    "Solver",
    "Tagger",
    "Task",
    "TreeEncoder",
    "WordEncoder",
    "task_named",
]
