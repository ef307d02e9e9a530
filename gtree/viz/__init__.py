"""Pictures of trees, and the report of a comparison."""

from gtree.viz.picture import Picture, draw

__all__ = ["Picture", "draw"]
