"""numba, where it is installed: imported at first use, with its machine code cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any


@cache
def has_numba() -> bool:
    try:
        import numba
    except ImportError:
        return False
    return not vars(numba.config)["DISABLE_JIT"]


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, once for each set of argument types.

    numba notices an edit to the function's own file, but not to those of the functions that it
    calls. So the name under which it is cached carries a digest of its whole folder.
    """
    import numba

    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:  # No folder can be written to.
        return numba.njit(function, nogil=True, **options)


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]
