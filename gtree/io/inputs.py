"""Reads a file of inputs for a task's ``read_inputs``."""

from gtree.io.formats import InputStream, read_inputs
from gtree.io.tables.columns import Columns
from gtree.io.tables.problems import PROBLEM
from gtree.support.files import PathLike


def from_file(
    path: PathLike, columns: Columns, *, table: bool = False, blank: bool = True, pipeline: str = ""
) -> InputStream:
    task = "solve" if columns is PROBLEM else "classify"
    return read_inputs(path, task, pipeline, columns, table=table)
