"""The pretend card finds the faults that a real one would."""

import pytest
import torch


@pytest.mark.parametrize(
    "mix",
    [
        lambda there, here: there + here,
        lambda there, here: torch.cat([there, here]),
        lambda there, here: there.index_select(0, here),
        lambda there, here: here[there],
    ],
)
def test_devices_do_not_mix(card, mix):
    with pytest.raises(RuntimeError, match="device"):
        mix(torch.arange(2, device=card), torch.arange(2))


def test_what_is_allowed(card):
    there = torch.arange(3).to(card)[torch.tensor([2, 0])] * torch.tensor(2)
    assert (there.device, there.cpu().numpy().tolist()) == (card, [4, 0])
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


def test_autocast_follows_cudas_lists(card):
    x = torch.ones(2, 2, device=card)
    with torch.autocast("cuda", torch.bfloat16):
        assert ((x @ x).dtype, (x @ x).exp().dtype) == (torch.bfloat16, torch.float32)


def test_waits_are_counted(pretend):
    x = torch.ones(2, device="cuda")
    x.exp().cpu(), x[x > 0], float(x[0])
    assert pretend.waits.total() == 3
