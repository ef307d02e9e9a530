"""Builds the site from the repository's own pages, in the repository's own layout.

So a link that works in the repository works on the site, and the other way round.
"""

import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]

_PAGES = "README.md", "docs/*.md", "docs/reference/*.md", "datasets/*.md", "examples/README.md"
_LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


def on_files(files: Files, config: Any) -> Files:
    """The pages, and every file to which one of them links."""
    pages = {page for pattern in _PAGES for page in ROOT.glob(pattern)}
    links = (
        page.parent / link for page in pages for link in _LINK.findall(page.read_text("utf-8"))
    )
    for path in sorted(pages | {link.resolve() for link in links if link.is_file()}):
        name = path.relative_to(ROOT).as_posix()
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


class PlainRoles(griffe.Extension):
    """Shows a docstring's ``:func:`name``` as plain code, and ``Example::`` as a code block."""

    def on_instance(self, *, obj: Any, **_: Any) -> None:
        if obj.docstring is not None:
            text = re.sub(r":(?:func|class|meth|mod|attr):`", "`", obj.docstring.value)
            text = re.sub(r"^Example::$", "**Example**", text, flags=re.MULTILINE)
            obj.docstring.value = re.sub(r"^::$|(?<=:):$", "", text, flags=re.MULTILINE)
