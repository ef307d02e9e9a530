"""Labels raw text with a model from ``gtree export --onnx``. It needs neither torch nor gtree.

python onnx_from_text.py model.onnx "The soup was wonderful." "It broke."
"""

import json
import sys
from typing import Any

import numpy as np
import onnxruntime
import spacy

session = onnxruntime.InferenceSession(sys.argv[1])
about = json.loads(session.get_modelmeta().custom_metadata_map["gtree"])
nlp = spacy.load(about["pipeline"], exclude=["ner", "lemmatizer"])

word_id: list[int] = []
batch: list[int] = []
edges: list[tuple[int, int, int, int]] = []  # Child, parent, rank and type.


def add_node(word: str, text: int) -> int:
    """0 is for a node without a word, and 1 for an unknown word."""
    number = about["words"].get(word.lower() if about["lowercase"] else word)
    for form in (word, word.lower(), word.capitalize(), word.upper()):
        number = number or about["pretrained_words"].get(form)
    word_id.append(number or 1 if word else 0)
    batch.append(text)
    return len(word_id) - 1


def add_tree(token: Any, text: int) -> int:
    """Add a token and all below it, and return the top node."""
    top = add_node(token.text, text)
    if not about["binary"]:
        for rank, child in enumerate(token.children):
            edges.append((add_tree(child, text), top, rank, about["relations"].get(child.dep_, 0)))
        return top
    # A head joins its dependents on the right, and then those on the left, the nearest first.
    for child in [*token.rights, *reversed(list(token.lefts))]:
        phrase, is_right = add_node("", text), int(child.i > token.i)
        edges.extend([(top, phrase, 1 - is_right, 0), (add_tree(child, text), phrase, is_right, 0)])
        top = phrase
    return top


texts = [" ".join(text.split()) for text in sys.argv[2:]]
for number, doc in enumerate(nlp.pipe(texts)):
    for sentence in doc.sents:
        add_tree(sentence.root, number)

columns = np.array(edges, dtype=np.int64).reshape(-1, 4).T
inputs = {"edge_index": columns[:2], "edge_rank": columns[2], "edge_type": columns[3]}
inputs |= {"word_id": np.array(word_id, dtype=np.int64), "batch": np.array(batch, dtype=np.int64)}
(rows,) = session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})
for text, row in zip(texts, rows, strict=True):
    label = about["labels"][row.argmax()] if about["labels"] else "score"
    print(f"{label}\t{row.max():.3f}\t{text}")
