"""``gtree demo``"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from gtree.cli.common import DEFAULT_PIPELINE, Overwrite, print_answer

SETTINGS: dict[str, Any] = {
    "hidden": 50,
    "word_size": 50,
    "epochs": 15,
    "word_dropout": 0.2,
    "average": 0.95,
}


def demo(
    texts: Annotated[list[str] | None, typer.Argument(help="Your own sentences to label.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model in this folder.")] = None,
    pipeline: Annotated[
        str,
        typer.Option(help="The parser: a spaCy pipeline, or the folder of one that gtree trained."),
    ] = DEFAULT_PIPELINE,
    overwrite: Overwrite = False,
) -> None:
    """Train a Tree-LSTM on bundled review sentences, and label new ones. Downloads nothing."""
    from gtree.datasets import load_reviews
    from gtree.io.text.spacy import MissingPipelineError
    from gtree.support.progress import announce
    from gtree.training.run import train

    try:
        splits = load_reviews(pipeline)
        announce(f"Parsed the bundled review sentences with {pipeline}.")
        new = texts or [data.text for data in splits["new"]]
    except MissingPipelineError as error:
        if texts:
            raise
        announce(f"{error}")
        announce("Until then, the demo runs on stored parses.")
        splits = load_reviews()
        new = splits["new"]

    model = train(
        "classify",
        splits["train"],
        dev=splits["dev"],
        test=splits["test"],
        out=out,
        overwrite=overwrite,
        pipeline=pipeline,
        **SETTINGS,
    )
    labels = Counter(data.label for data in splits["test"])
    print(
        f"Held-out accuracy: {model.record['metrics']['test.root_accuracy']:.3f} on "
        f"{labels.total()} sentences (always giving one label: "
        f"{max(labels.values()) / labels.total():.3f})"
    )
    print("New sentences:")
    for answer in model.predict(new):
        print_answer(model, answer)
