"""Parse a raw sentence, and give each of its phrases a sentiment.

For real models, first run

    gtree reproduce gum-cvg --out parser
    gtree reproduce sst-treelstm --out sentiment

Without those folders, two toy models are trained on the samples.
"""

from pathlib import Path
from typing import Any

import gtree
from gtree.transforms import CollapseUnaries


def model(folder: str, task: str, sample: str) -> Any:
    if Path(folder).exists():
        return gtree.load(folder)
    return gtree.train(task, f"datasets/samples/{sample}", progress=False)


parser = model("parser", "parse", "treebank.ptb")
sentiment = model("sentiment", "classify", "phrases.txt")

(tree,) = parser.parse(["The plot is dull, but the actors are wonderful."])
(answer,) = sentiment.predict([CollapseUnaries()(tree)], phrases=True)
for phrase in answer["phrases"]:
    print(f"{phrase['label']:14}{phrase['text']}")
