"""A trained model as a spaCy component: ``nlp.add_pipe("gtree", config={"model": folder})``.

spaCy imports this file whenever it makes any pipeline, so the rest of gtree is imported late.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

import gtree


@Language.factory("gtree", default_config={"attribute": "gtree", "device": "cpu"})
def make_component(nlp: Language, name: str, model: str, attribute: str, device: str) -> Any:
    """Build the component. spaCy calls this with the values of ``config``.

    Args:
        nlp: The pipeline to which the component is added.
        name: The component's name in that pipeline.
        model: A model folder. A saved pipeline stores this path, and not the model.
        attribute: The name of the extension attribute, ``doc._.NAME``, that gets the answer.
        device: The device on which the model runs.
    """
    return Component(nlp, gtree.load(model, device=device), attribute)


class Component:
    """Puts the answer of a model's ``predict`` in an extension attribute of each ``Doc``.

    A classifier also fills ``doc.cats``. A dependency parser instead sets each token's head,
    relation and tag; if it has learned word boundaries, it becomes the pipeline's tokenizer too.

    A ``spans`` model labels the spans in ``doc.spans``, or else the entities. If a ``Doc`` has more
    or fewer of those than the model takes, its attribute stays ``None``.
    """

    def __init__(self, nlp: Language, model: Any, attribute: str = "gtree") -> None:
        if len(model.inputs) > 1 or "image" in model.inputs:
            raise ValueError(f"A spaCy component reads one text, and {model.name} does not.")
        self.model, self.attribute = model, attribute
        self._shares_parse = model.encoder.pipeline == f"{nlp.lang}_{nlp.meta.get('name')}"
        if model.head.get("learns_boundaries"):
            from gtree.tasks.depend.docs import LearnedTokenizer

            nlp.tokenizer = LearnedTokenizer(nlp, model)
        if not Doc.has_extension(attribute):
            Doc.set_extension(attribute, default=None)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        from gtree.tasks.depend.docs import fill

        for batch in minibatch(docs, batch_size):
            if self.model.name == "depend":
                fill(self.model, batch)
            else:
                self._answer(batch)
            yield from batch

    def _answer(self, docs: list[Doc]) -> None:
        if self.model.name == "spans":
            docs = [doc for doc in docs if len(_spans(doc)) == self.model.encoder.config.spans]
        for doc, answer in zip(docs, self.model.predict(list(map(self._input, docs))), strict=True):
            doc._.set(self.attribute, answer)
            if "label" in answer:
                doc.cats.update(answer["probabilities"])

    def _input(self, doc: Doc) -> Any:
        """The Doc's own parse serves only if the model was trained on that pipeline's parses."""
        has_parse = self._shares_parse and doc.has_annotation("DEP")
        if self.model.name == "spans":
            offsets = [(span.start_char, span.end_char) for span in _spans(doc)]
            return doc if has_parse else (doc.text, *offsets)
        if has_parse and self.model.pools:
            self.model.encoder.check_text()
            return gtree.from_spacy(doc)
        return doc.text


def _spans(doc: Doc) -> list[Span]:
    return [span for group in doc.spans.values() for span in group] or list(doc.ents)
