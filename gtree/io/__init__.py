"""Files, parses and other libraries' graphs <-> ``Data``; one format a module."""

from gtree.io.text import InputError

__all__ = ["InputError"]
