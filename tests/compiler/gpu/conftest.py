from importlib.util import find_spec

import pytest
import torch

from tests.devices.conftest import pretend  # noqa: F401

collect_ignore_glob = [] if find_spec("triton") else ["*"]


@pytest.fixture
def interpreter():
    """Kernels run in Triton's interpreter, where every load and store is checked."""
    from tests.compiler.gpu.watch import watched

    if torch.cuda.is_available():
        pytest.skip("kernels are compiled where there is a GPU")
    with watched():
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cpu":
        request.getfixturevalue("interpreter")
    return request.param


@pytest.fixture
def spoil(monkeypatch):
    """Gives a function that makes the kernels wrong, by a replacement in their text."""
    from gtree.compiler.executors.triton import engine

    def spoil(old, new, count=-1):
        as_kernel = engine.as_kernel
        monkeypatch.setattr(engine, "as_kernel", lambda t: as_kernel(t.replace(old, new, count)))

    return spoil
