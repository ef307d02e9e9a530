"""What a low package needs of a high one, such as the trainer for a task that trains a parser.

The high package provides it here by name, so that the low one does not import it.
"""

from typing import Any

from gtree.support.registry import resolve

_PROVIDED: dict[str, str] = {}


def provide(**references: str) -> None:
    """Offer services, each as ``"package.module:name"``. It is imported when it is first used."""
    _PROVIDED.update(references)


def service(name: str) -> Any:
    """Return what has been provided under this name."""
    return resolve(_PROVIDED[name])
