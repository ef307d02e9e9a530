"""Readers and writers between files, parses or other libraries' graphs and PyG's ``Data``.

The main functions are exported as ``gtree.read_conllu`` and so on. The names here are those that a
format of your own needs: see :func:`gtree.register_format`.
"""

from gtree.io.formats import FORMATS, Format, Reading, register_format
from gtree.support.files import InputError, read_lines

__all__ = ["FORMATS", "Format", "InputError", "Reading", "read_lines", "register_format"]
