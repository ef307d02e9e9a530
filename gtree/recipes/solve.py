"""The solver's published experiments."""

from typing import Any

import torch

from gtree.recipes.common import Comparison, in_folder
from gtree.support.options import layered
from gtree.support.progress import announce
from gtree.tasks import Recipe, Solver
from gtree.training.comparison.summary import bootstrap, margin
from gtree.training.data import load_examples
from gtree.training.run import train

_DECODERS = ("tree", "no-parent", "no-sibling", "sequence", "stack")


def run(data: str, *, out: Any = None, **options: Any) -> dict[str, float]:
    """All decoders alike. Each score begins with its name, and ``out`` gets the first model."""
    metrics: dict[str, float] = {}
    for decoder in _DECODERS:
        if options.get("progress", True):
            announce(f"Decoder: {decoder}")
        model = train(
            "solve", data, decoder=decoder, **in_folder(out, decoder if metrics else None, options)
        )
        scores = model.record["metrics"]
        metrics |= {f"{decoder}.{k}": value for k, value in scores.items() if k.count(".") == 1}
    return metrics


class _Converged(Recipe):
    """The three decoders that papers compare. ``out`` gets the tree decoder's model."""

    def run(self, *, out: Any = None, **options: Any) -> dict[str, float]:
        test = load_examples(Solver, self.data, "test", "")
        metrics, rows = dict[str, float](), dict[str, torch.Tensor]()
        for decoder in ("tree", "sequence", "stack"):
            placed = in_folder(out, decoder if rows else None, layered(self.settings, options))
            model = train("solve", self.data, decoder=decoder, **placed)
            scores = model.record["metrics"].items()
            metrics |= {f"{decoder}.{key}": value for key, value in scores if key.count(".") == 1}
            runs = model.run(model.encode_examples(test))
            right = torch.cat([outputs["answer"] for _, outputs in runs])
            rows[decoder] = torch.stack([right, torch.ones_like(right)], dim=1).double()[None]
        resampled = bootstrap(Solver, rows)
        for rival in ("sequence", "stack"):
            gain = float((rows["tree"] - rows[rival])[0, :, 0].mean())
            reach = margin(resampled["tree"] - resampled[rival])
            name = f"tree_over_{rival}.test.answer_accuracy"
            metrics |= {name: gain, f"{name}.low": gain - reach, f"{name}.high": gain + reach}
        return metrics


def _solver(description: str, data: str, **settings: Any) -> Recipe:
    return Recipe(description, "solve", data, settings)


_BERT = {"encoder": "google-bert/bert-base-chinese", "encoder_layers": 8, "input_dropout": 0.15}
_BERT |= {"lr": 0.0012, "steady_epochs": 14, "lr_decay": 0.75, "epochs": 24, "answer_prior": True}
_ROBERTA = {"encoder": "FacebookAI/roberta-base", "encoder_layers": 8, "input_dropout": 0.3}
_ROBERTA |= {"batch_size": 16, "lr": 0.001, "steady_epochs": 14, "epochs": 24}
_SVAMP = {"batch_size": 32, "average": 0.99, "steady_epochs": 10, "epochs": 16}

RECIPES = {
    "math23k-tree": _solver("Liu et al.'s tree decoder", "math23k", decoder="tree", epochs=18),
    "math23k-stack": _solver(
        "Chiang and Chen's stack machine", "math23k", decoder="stack", epochs=18
    ),
    "math23k-converged": _Converged(
        "Those two and a sequence decoder, with paired intervals",
        "solve",
        "math23k",
        {"epochs": 18},
    ),
    "math23k-decoders": Comparison(
        "It and four rivals, trained briefly", "solve", "math23k", {"epochs": 3}, __name__
    ),
    "math23k-best": _solver("The subtree solver over frozen BERT", "math23k", **_BERT),
    "svamp": _solver("The subtree solver, from MAWPS and ASDiv-A", "svamp", **_SVAMP),
    "svamp-encoder": _solver("The same over frozen RoBERTa", "svamp", **_SVAMP | _ROBERTA),
}
