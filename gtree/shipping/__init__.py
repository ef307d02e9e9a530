"""A trained model in a form that is easy to hand on: a small folder, ONNX, or a spaCy component.

spaCy imports the component whenever it loads any pipeline, so this file imports nothing.
"""
