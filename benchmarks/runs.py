"""Finished runs in a JSON Lines file, from which a later call carries on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any


def logged(key: dict[str, Any], log: Path, run: Callable[[], Any]) -> Any:
    """The result of ``run``, unless the log has one for ``key``."""
    for line in log.read_text().splitlines() if log.exists() else ():
        if key.items() <= (found := json.loads(line)).items():
            return found["metrics"]
    metrics = run()
    with log.open("a") as file:
        print(json.dumps(key | {"metrics": metrics}), file=file)
    return metrics
