"""Each decoder of word problems, with the same encoder and the same budget."""

from typing import Any

from gtree.io.progress import say
from gtree.training.run import train

_DECODERS = ("tree", "no-parent", "no-sibling", "sequence", "stack")


def run(data: str, *, out: Any = None, **options: Any) -> dict[str, float]:
    """Each score begins with its decoder's name. ``out`` gets the first model."""
    metrics: dict[str, float] = {}
    for decoder in _DECODERS:
        if options.get("progress", True):
            say(f"Decoder: {decoder}")
        model = train("solve", data, decoder=decoder, out=None if metrics else out, **options)
        scores = model.record["metrics"]
        metrics |= {f"{decoder}.{k}": value for k, value in scores.items() if k.count(".") == 1}
    return metrics
