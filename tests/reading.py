"""Reads a file's examples as each task does."""

from gtree.io.formats import Reading, read_examples


def _reader(task):
    return lambda path, pipeline="": read_examples(path, Reading(task, pipeline))


labelled, scored = _reader("classify"), _reader("regress")
labelled_pairs, phrase_treebank = _reader("entail"), _reader("parse")
