"""Other names for modules that live with their tasks."""

import sys
from importlib import import_module

_HOMES = {"decoders": "solve.recipes", "games": "game.recipes", "parsers": "parse.recipes"}
_HOMES |= {name: f"slots.{name}" for name in ("orders", "svo", "treebank")}

for _name, _home in _HOMES.items():
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = import_module(f"gtree.tasks.{_home}")
