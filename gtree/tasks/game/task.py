"""A class for each image, given the number of the question that is asked of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import cross_entropy, one_hot
from torch.nn.init import constant_, trunc_normal_
from torch_geometric.data import Batch, Data

from gtree.io.images import IMAGE, TASK_IDS, Images, as_images
from gtree.support.options import Options, option
from gtree.tasks.base import Outputs, Task, share
from gtree.tasks.game.encoder import ImageEncoder
from gtree.tasks.labels import review_labels
from gtree.tasks.metrics import Decisions
from gtree.tasks.types import Answer, Image


class GameOptions(Options):
    paper_init: bool = option(
        False, "Initialise with the larger weights of the PrediNet paper, which suit sgd."
    )


_DEFAULTS = {"optimizer": "adam", "lr": 0.0004, "epochs": 2}
_DEFAULTS |= {"batch_size": 32, "weight_decay": 0.0, "average": 0.995}


class Player(Task):
    """Answers a question of the Relations Game about an image: the task ``game``.

    A task id says which question is asked. As in Shanahan et al. (2020), an MLP with 8 hidden units
    reads the image's vector and the one-hot task id.

    Args:
        encoder: Gives each image's vector.
        classes: How many labels there are.
        tasks: The task ids that occurred in training.
        paper_init: Initialise all weights that are not frozen as the paper does: from a normal
            distribution with deviation 0.1, cut off at twice that, and with biases at 0.1.
    """

    name = "game"
    selection = "accuracy"
    inputs = IMAGE
    options = GameOptions
    defaults = _DEFAULTS
    encoder_type = ImageEncoder
    encoder: ImageEncoder

    def __init__(
        self,
        encoder: ImageEncoder,
        *,
        classes: int = 2,
        tasks: Sequence[int] = (0,),
        paper_init: bool = False,
    ) -> None:
        super().__init__(encoder, classes=classes, tasks=list(tasks), paper_init=paper_init)
        self.output = torch.nn.Sequential(
            Linear(encoder.out_channels + TASK_IDS, 8), torch.nn.ReLU(), Linear(8, classes)
        )
        # From near 0, Adam often shuts all eight units before the readout has learned anything.
        constant_(self.output.get_parameter("0.bias"), 0.3)
        for name, weight in self.named_parameters() if paper_init else ():
            if weight.requires_grad and name.endswith("bias"):
                constant_(weight, 0.1)
            elif weight.requires_grad:
                trunc_normal_(weight, std=0.1, a=-0.2, b=0.2)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        sets = list(map(as_images, splits))
        labels = {int(y) for images in sets for y in set(_labels(images))}
        if len(labels) < 2:
            raise ValueError(f"Training needs two or more labels, found only {sorted(labels)}.")
        for images in sets[1:]:
            review_labels(set(map(str, _labels(sets[0]))), Counter(map(str, _labels(images))))
        tasks = {task for images in sets for task in images.tasks.tolist()}
        return {"classes": max(labels) + 1, "tasks": sorted(tasks)}

    def encode(self, data: Data) -> Data:
        return self.encode_all([data])[0]

    def encode_all(self, prepared: Iterable[Data]) -> Images:
        images = self._askable(prepared)
        if (highest := max(_labels(images))) >= (classes := self.head["classes"]):
            raise ValueError(f"The model's labels are 0 to {classes - 1}; the data has {highest}.")
        return images

    def forward(self, batch: Batch) -> Outputs:
        rows = self.encoder(batch)
        logits = self.output(torch.cat([rows, one_hot(batch.task, TASK_IDS).to(rows.dtype)], dim=1))
        return {"logits": logits} | ({"y": batch.y} if "y" in batch else {})

    def loss(self, outputs: Outputs) -> Tensor:
        return cross_entropy(outputs["logits"], outputs["y"])

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        return {"accuracy": share(outputs["logits"].argmax(1) == outputs["y"])}

    @property
    def labels(self) -> list[str]:
        return list(map(str, range(self.head["classes"])))

    def decisions(self, outputs: Outputs) -> Decisions:
        confidence, predicted = outputs["logits"].softmax(1).max(1)
        return Decisions(
            outputs["y"], predicted, confidence, torch.arange(len(predicted)), len(predicted)
        )

    def predict(self, inputs: Image | Iterable[Image]) -> list[Answer]:
        """Label images: arrays of ``[36, 36, 3]`` bytes, which get task id 0, or examples.

        Each answer has ``task``, ``label``, and ``probabilities`` in the order of the labels.
        """
        if isinstance(inputs, list | tuple) and not inputs:
            return []
        images = self._askable(inputs)
        shares = torch.cat([outputs["logits"] for _, outputs in self.run(images)]).softmax(1)
        return [
            {"task": task, "label": row.index(max(row)), "probabilities": row}
            for task, row in zip(images.tasks.tolist(), shares.tolist(), strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        return [str(answer["label"]), f"{max(answer['probabilities']):.3f}"]

    def _askable(self, inputs: Any) -> Images:
        images = as_images(inputs)
        if new := set(images.tasks.tolist()) - set(known := self.head["tasks"]):
            raise ValueError(f"The model has learned the task ids {known}, not {min(new)}.")
        return images


def _labels(images: Images) -> list[int]:
    if images.y is None:
        raise ValueError("Every image needs a label, as 'y'.")
    return images.y.tolist()
