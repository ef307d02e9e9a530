"""Find the programs that are most like a new one, by the vectors of a trained model."""

from pathlib import Path

import torch

import gtree

FOLDER = Path("datasets/samples/programs")
NEW = """
def depth(tree):
    if not tree:
        return 0
    return 1 + max(depth(tree[0]), depth(tree[1]))
"""

# What counts as similar follows from the task. This one tells loops from recursion.
model = gtree.train("classify", FOLDER, epochs=20, hidden=32, progress=False)

files = sorted(FOLDER.rglob("*.py"))
known = model.embed(gtree.from_ast(file.read_bytes()) for file in files)
new = model.embed(gtree.from_ast(NEW))

centre = known.mean(0)  # All vectors share a large part, which would hide their differences.
similarity = torch.cosine_similarity(known - centre, new - centre)
for value, row in zip(*similarity.topk(3), strict=True):
    print(f"{value:.2f}  {files[row].relative_to(FOLDER).as_posix()}")
