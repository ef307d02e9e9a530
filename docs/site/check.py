"""Fails unless the built site's reference has every public name."""

import re
import sys
from inspect import ismodule
from pathlib import Path

import gtree

pages = (Path(__file__).parents[2] / "build" / "site" / "docs" / "reference").glob("*.html")
anchors = {a for page in pages for a in re.findall(r'id="(gtree[\w.]*)"', page.read_text("utf-8"))}
packages = [gtree, *filter(ismodule, (getattr(gtree, name) for name in gtree.__all__))]
missing = {
    f"{package.__name__}.{name}"
    for package in packages
    for name in package.__all__
    if not ismodule(getattr(package, name))
} - anchors
sys.exit(f"The reference lacks {', '.join(sorted(missing))}." if missing else 0)
