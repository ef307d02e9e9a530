"""Find the functions that are most like a given one, by the vectors of a trained model."""

import ast
import inspect
from importlib import import_module

import torch

import gtree

functions = {}
for module in ("bisect", "colorsys", "fnmatch", "heapq"):
    for node in ast.parse(inspect.getsource(import_module(module))).body:
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = gtree.from_ast(node).update({"label": module})

# What counts as similar follows from the task. Here that is to tell a function's module.
query = functions.pop("bisect_left")
model = gtree.train("classify", functions.values(), epochs=5, hidden=32, progress=False)

known, new = model.embed(functions.values()), model.embed(query)
centre = known.mean(0)  # All vectors share a large part, which would hide their differences.
similarity = torch.cosine_similarity(known - centre, new - centre)
print("Most like bisect_left:")
for value, row in zip(*similarity.topk(3), strict=True):
    print(f"{value:.2f}  {list(functions)[row]}")
