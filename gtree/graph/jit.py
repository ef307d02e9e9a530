"""numba: imported at first use, with its machine code cached on disk. gtree also runs without."""

import hashlib
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

_failures: list[Exception] = []


def has_numba() -> bool:
    """Whether numba is there, is switched on, and has not failed in this process."""
    return not _failures and _imports()


def give_up(error: Exception) -> None:
    """numba could not load or compile. From now on, do without it."""
    _failures.append(error)


def warn_of_failure() -> None:
    if _failures:
        _warn(f"{type(_failures[0]).__name__}: {_failures[0]}".partition("\n")[0])


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, once for each set of argument types.

    numba notices an edit to the function's own file, but not to those of the functions that it
    calls. So the name under which it is cached carries a digest of its whole folder.
    """
    import numba

    _listen()
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:  # No folder can be written to.
        return numba.njit(function, nogil=True, **options)


@cache
def _imports() -> bool:
    try:
        import numba
    except Exception as error:  # A broken install may raise anything.
        give_up(error)
        return False
    return not vars(numba.config)["DISABLE_JIT"]


@cache
def _warn(cause: str) -> None:
    warnings.warn(
        f"numba cannot be used ({cause}). Tree layers run in torch operations instead, with the "
        "same results, at about half the speed.",
        RuntimeWarning,
        stacklevel=1,
    )


@cache
def _listen() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("gtree."):
                _announce()

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


@cache
def _announce() -> None:
    print(
        "gtree is compiling its CPU kernels. This takes up to half a minute, and later runs "
        "load them from numba's cache.",
        file=sys.stderr,
        flush=True,
    )


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]
