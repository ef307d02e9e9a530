"""Tree models beside their rivals, on one split of the user's data."""

from gtree.training.comparison.run import compare

__all__ = ["compare"]
