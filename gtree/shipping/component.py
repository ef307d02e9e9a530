"""A trained model as a spaCy component: ``nlp.add_pipe("gtree", config={"model": folder})``.

spaCy imports this file whenever it makes any pipeline, so the rest of gtree is imported late.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import srsly
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import DummyTokenizer, minibatch


@Language.factory("gtree", default_config={"attribute": "gtree", "device": "cpu"})
def make_component(nlp: Language, name: str, model: str, attribute: str, device: str) -> Any:
    """Build the component. spaCy calls this with the values of ``config``.

    Args:
        nlp: The pipeline to which the component is added.
        name: The component's name in that pipeline.
        model: A model folder. A saved pipeline holds a copy of it.
        attribute: The name of the extension attribute, ``doc._.NAME``, that gets the answer.
        device: The device on which the model runs.
    """
    component = Component(model, attribute, device)
    # A saved pipeline gets its meta before its components, and their files only afterwards.
    about = nlp.meta.setdefault("gtree", {})
    if about.get(name, {}).get("model") != model:
        about[name] = {
            "model": model,
            "splits": bool(component.model.head.get("learns_boundaries")),
        }
    if about[name]["splits"]:
        nlp.tokenizer = _Tokenizer(nlp, component)
    return component


class Component:
    """Puts the answer of a model's ``predict`` in an extension attribute of each ``Doc``.

    A classifier also fills ``doc.cats``. A dependency parser instead sets each token's head,
    relation and tag; if it has learned word boundaries, it becomes the pipeline's tokenizer too.

    A ``spans`` model labels the spans in ``doc.spans``, or else the entities. If a ``Doc`` has more
    or fewer of those than the model takes, its attribute stays ``None``.
    """

    def __init__(self, folder: str, attribute: str = "gtree", device: str = "cpu") -> None:
        self.folder, self.attribute, self.device = os.path.abspath(folder), attribute, device
        self._model: Any = None
        self._process = os.getpid()
        self._unpacked: TemporaryDirectory[str] | None = None
        self._add_attribute()

    @property
    def model(self) -> Any:
        """The model, which is loaded when it is first needed."""
        import torch

        from gtree.storage.folder import load

        if self._process != os.getpid():
            # A worker of nlp.pipe. If it was forked, it would wait for threads that it lacks.
            torch.set_num_threads(1)
            self._process = os.getpid()
        if self._model is None:
            model = load(self.folder, device=self.device)
            if len(model.inputs) > 1 or "image" in model.inputs:
                raise ValueError(f"A spaCy component reads one text, and {model.name} does not.")
            self._model = model
        return self._model

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        from gtree.tasks.depend.docs import fill

        self._add_attribute()
        for batch in minibatch(docs, batch_size):
            if self.model.name == "depend":
                fill(self.model, batch)
            else:
                self._answer(batch)
            yield from batch

    def to_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> None:
        from gtree.storage.saving import save

        save(self.model, path, overwrite=True)

    def from_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> Self:
        if os.path.isdir(path):  # Or else the pipeline only names its model.
            self.folder, self._model = os.path.abspath(path), None
        self._model = self.model
        return self

    def to_bytes(self, exclude: Iterable[str] = ()) -> bytes:
        with TemporaryDirectory() as folder:
            self.to_disk(folder)
            files = filter(Path.is_file, Path(folder).rglob("*"))
            return srsly.msgpack_dumps(
                {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
            )

    def from_bytes(self, content: bytes, exclude: Iterable[str] = ()) -> Self:
        self._unpacked = TemporaryDirectory()  # It stays, since a parser in it is read on demand.
        folder = Path(self._unpacked.name).resolve()
        for name, data in srsly.msgpack_loads(content).items():
            if not (file := (folder / name).resolve()).is_relative_to(folder):
                raise ValueError(f"This is no saved model: it holds a file named {name!r}.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        return self.from_disk(folder)

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the model from its folder."""
        return vars(self) | {"_model": None, "_unpacked": None}

    def _add_attribute(self) -> None:
        if not Doc.has_extension(self.attribute):
            Doc.set_extension(self.attribute, default=None)

    def _answer(self, docs: list[Doc]) -> None:
        """The model parses each text itself, since other components may have changed the Doc's."""
        inputs: list[Any] = [doc.text for doc in docs]
        if self.model.name == "spans":
            docs = [doc for doc in docs if len(_spans(doc)) == self.model.encoder.config.spans]
            inputs = [(d.text, *((s.start_char, s.end_char) for s in _spans(d))) for d in docs]
        for doc, answer in zip(docs, self.model.predict(inputs), strict=True):
            doc._.set(self.attribute, answer)
            if "probabilities" in answer:
                doc.cats.update(answer["probabilities"])


class _Tokenizer(DummyTokenizer):
    """Splits texts with the component's parser."""

    def __init__(self, nlp: Language, component: Component) -> None:
        self.nlp, self.vocab, self.component = nlp, nlp.vocab, component

    def __call__(self, text: str) -> Doc:
        from gtree.tasks.depend.docs import LearnedTokenizer

        return LearnedTokenizer(self.nlp, self.component.model)(text)


def _spans(doc: Doc) -> list[Span]:
    return [span for group in doc.spans.values() for span in group] or list(doc.ents)
