"""The Relations Game: a question about the objects in an image."""

from gtree.tasks.game.encoder import ImageConfig, ImageEncoder
from gtree.tasks.game.task import Player

__all__ = ["ImageConfig", "ImageEncoder", "Player"]
