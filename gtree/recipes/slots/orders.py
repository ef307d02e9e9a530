"""Each write kernel, and the pointer baseline, on generated sentences of varied word order."""

from collections import defaultdict
from typing import Any

from gtree.datasets.word_orders import SPLITS, generate_orders
from gtree.recipes.common import in_folder
from gtree.support.progress import announce
from gtree.tasks.slots.options import KERNELS
from gtree.training.run import train

_BY_PHENOMENON = ("test", "ood")


def run(_: str, *, out: Any = None, **options: Any) -> dict[str, float]:
    """The structural kernel's scores have no prefix, and ``out`` gets its model."""
    corpus, metrics = {split: generate_orders(split) for split in SPLITS}, {}
    groups = defaultdict(list, {split: corpus[split] for split in SPLITS if split != "train"})
    for split in _BY_PHENOMENON:
        for data in corpus[split]:
            groups[f"{split}.{data.phenomenon}"].append(data)

    for kernel in KERNELS:
        if options.get("progress", True):
            announce(f"Kernel: {kernel}")
        prefix = "" if kernel == "structure" else f"{kernel}."
        placed = in_folder(out, kernel if prefix else None, options)
        model = train("slots", corpus["train"], dev=corpus["dev"], kernel=kernel, **placed)
        for name, graphs in groups.items():
            metrics[f"{prefix}{name}.exact"] = model.evaluate(graphs)["exact"]
    return metrics
