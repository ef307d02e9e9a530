"""From raw sentences to a saved model that labels new text."""

import tempfile

import gtree
from gtree.datasets import load_reviews

rows = [(data.text, data.label) for data in load_reviews()["train"]]  # Put your own here.

graphs = gtree.from_text([text for text, _ in rows])
for data, (_, label) in zip(graphs, rows, strict=True):
    data.label = label

with tempfile.TemporaryDirectory() as folder:
    gtree.train("classify", graphs, out=folder, epochs=5)
    model = gtree.load(folder)

for answer in model.predict(["The curry was excellent.", "What a boring match."]):
    print(answer["label"], answer["text"])
