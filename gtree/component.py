"""A trained model as a spaCy component: ``nlp.add_pipe("gtree", config={"model": folder})``.

spaCy imports this file whenever it makes any pipeline, so the rest of gtree is imported late.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

import gtree


@Language.factory("gtree", default_config={"attribute": "gtree", "device": "cpu"})
def make_component(nlp: Language, name: str, model: str, attribute: str, device: str) -> Any:
    """spaCy calls this with the values of ``config``.

    Args:
        nlp, name: From spaCy.
        model: A model folder.
        attribute: The name below ``doc._`` that gets the model's answer.
        device: Where the model runs.
    """
    return Component(nlp, gtree.load(model, device=device), attribute)


class Component:
    """Puts the answer of the model's ``predict`` in ``doc._``.

    A classifier also fills ``doc.cats``. A dependency parser instead sets each token's head,
    relation and tag; if it has learned word boundaries, it becomes the pipeline's tokenizer too.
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

        for some in minibatch(docs, batch_size):
            if self.model.name == "depend":
                fill(self.model, some)
            else:
                self._answer(some)
            yield from some

    def _answer(self, docs: list[Doc]) -> None:
        for doc, answer in zip(docs, self.model.predict(list(map(self._input, docs))), strict=True):
            doc._.set(self.attribute, answer)
            if "label" in answer:
                doc.cats.update(answer["probabilities"])

    def _input(self, doc: Doc) -> Any:
        """The Doc's own parse serves only if the model was trained on that pipeline's parses."""
        has_parse = self._shares_parse and doc.has_annotation("DEP")
        if self.model.name == "spans":
            spans = [span for group in doc.spans.values() for span in group] or doc.ents
            offsets = [(span.start_char, span.end_char) for span in spans]
            return doc if has_parse or len(spans) not in (1, 2) else (doc.text, *offsets)
        if has_parse and self.model.pools:
            self.model.encoder.check_text()
            return gtree.from_spacy(doc)
        return doc.text
