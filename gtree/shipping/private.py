"""Takes out of an export what its author may not mean to hand on: rare words and local paths."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gtree.tasks import Task
from gtree.tasks.parse.lexicon import word_classes
from gtree.transforms import Vocabulary

HIDDEN = "\0"
"""Begins what stands in for a word. No text has it, so the word is unknown and all ids stay."""

_ADDRESS_OR_NUMBER = re.compile(r"\w@\w|://|www\.|(?:[0-9]\D?){6}")


def is_address_or_number(word: str) -> bool:
    """Whether this looks like an e-mail or web address, or has six digits or more."""
    return bool(_ADDRESS_OR_NUMBER.search(word))


def hide_words(model: Task, is_private: Callable[[str], bool]) -> None:
    """Remove words from the vocabulary, the features' values, and a parser's lists."""

    def hidden(words: list[str]) -> list[str]:
        return [f"{HIDDEN}{i}" if is_private(word) else word for i, word in enumerate(words)]

    encoder, head = model.encoder, model.head
    if (words := getattr(encoder, "words", None)) is not None:
        known = words.vocabulary.to_dict()
        words.vocabulary.word_ids = Vocabulary(hidden(known["words"])).word_ids
    if (features := getattr(encoder, "features", None)) is not None:
        planned = [
            entry | {"values": hidden(entry["values"])} if "values" in entry else entry
            for entry in encoder.config.node_features
        ]
        encoder.config = replace(encoder.config, node_features=planned)
        for name, ids in features.ids.items():
            features.ids[name] = dict(zip(hidden(list(ids)), ids.values(), strict=True))
    if "grammar" in head:
        head["grammar"] = head["grammar"] | {
            "words": _disguised(head["grammar"]["words"], is_private)
        }
    if "contractions" in head:
        pairs = head["contractions"].items()
        head["contractions"] = {form: parts for form, parts in pairs if not is_private(form)}
    if learned := head.get("word_splitter"):  # Each entry begins with a token and its texts' count.
        kept = [row for row in learned["lexicon"] if row[1] > 1 and not is_private(row[0])]
        head["word_splitter"] = learned | {"lexicon": kept}
        vars(model).pop("splitter", None)  # It was built from the old head.


def hide_paths(model: Task) -> None:
    """Keep only the last part of each path in the settings. The pipeline's is left as it is."""
    settings = model.record.get("settings", {})
    paths = {name: value for name, value in settings.items() if _is_path(value)}
    names = {name: os.path.basename(os.path.normpath(path)) for name, path in paths.items()}
    model.record["settings"] = settings | names
    model.head |= {key: names[key] for key in model.head.keys() & names.keys()}
    encoder = model.encoder
    in_config = (vars(encoder.config).keys() & names.keys()) - {"pipeline"}
    encoder.config = replace(encoder.config, **{key: names[key] for key in in_config})
    if encoder.pretrained is not None and "encoder" in names:
        encoder.pretrained.tokenizer.name_or_path = names["encoder"]
        encoder.pretrained.model.config.name_or_path = names["encoder"]
    if reason := getattr(encoder.config, "no_text", None):
        short = reason.replace(encoder.pipeline, os.path.basename(encoder.pipeline))
        encoder.config = replace(encoder.config, no_text=short)


def _is_path(value: Any) -> bool:
    """A name on a model hub, such as ``google/electra-small``, is none."""
    if not isinstance(value, str) or not re.search(r"[/\\]", value):
        return False
    return os.path.exists(value) or not re.fullmatch(r"\w[\w-]*/[\w.-]+", value)


def _disguised(entries: list[Any], is_private: Callable[[str], bool]) -> list[Any]:
    """A grammar learns the tags of unknown words from the shapes and endings of its rare ones.

    So each of those keeps its first kinds of character and its last three letters, and no more.
    """
    disguises: dict[str, str] = {}
    for word, *_ in entries:
        if word not in disguises and is_private(word):
            shape = word_classes(word)[1]
            ending = word[-3:] if len(word) > 4 and word.isalpha() else shape[-1]
            number = format(len(disguises), "b").replace("0", "q").replace("1", "x")
            filler = {"a": number, "A": number.upper(), "9": f"{len(disguises):09}"}
            disguises[word] = shape + filler.get(shape[-1], shape[-1]) + ending
    return sorted([disguises.get(word, word), *rest] for word, *rest in entries)
