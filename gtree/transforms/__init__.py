"""PyG transforms for gtree graphs. They need only torch and PyG."""

from gtree.transforms.binarize import Binarize
from gtree.transforms.chain import Chain
from gtree.transforms.vocabulary import Vocabulary

__all__ = ["Binarize", "Chain", "Vocabulary"]
