import pytest
import torch

from gtree.training.processes import Processes
from tests.devices.card import CUDA, pretend_card


@pytest.fixture
def pretend(monkeypatch):
    """The pretend card, on which training then runs too."""
    if torch.cuda.is_available():
        pytest.skip("there is a real card")
    start = Processes.__init__

    def start_on_the_card(self, **options):
        start(self, **options)
        self.device = self.device if options.get("cpu") else CUDA

    monkeypatch.setattr(Processes, "__init__", start_on_the_card)
    with pretend_card() as card:
        yield card


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.gpu)])
def card(request):
    """Runs a test on the pretend card, and under ``make gpu`` on the real one."""
    if request.param == "pretend":
        request.getfixturevalue("pretend")
    return CUDA
