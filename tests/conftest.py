import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The tensors are tiny.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Before PyG is imported, as that imports Triton.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTREE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def nlp():
    from gtree.io.text.spacy import MissingPipelineError, load_pipeline

    pytest.importorskip("spacy")
    try:
        return load_pipeline("en_core_web_sm")
    except MissingPipelineError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GTREE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GTREE_DATA names no folder of data sets")
    return Path(folder)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def device(request):
    return request.param


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def samples(repository):
    return repository / "datasets" / "samples"


@pytest.fixture
def browser(tmp_path):
    """Gives a file's document as headless Chromium has built it."""
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on the PATH")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        program,
        f"--user-data-dir={tmp_path / 'profile'}",
        *(f"--{f}" for f in flags.split()),
    ]

    def load(path):
        done = subprocess.run(
            [*command, path.as_uri()], capture_output=True, check=True, timeout=120
        )
        return done.stdout.decode()

    return load
