"""Readers and writers between files, parses or other libraries' graphs and PyG's ``Data``.

Each format has its own module. The main functions are exported as ``gtree.read_conllu`` and so on.
"""

from gtree.support.files import InputError

__all__ = ["InputError"]
