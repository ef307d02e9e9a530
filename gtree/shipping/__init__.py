"""A trained model in a form that is easy to hand on: a small folder, ONNX, or its encoder alone."""

from gtree.shipping.writing import export

__all__ = ["export"]
