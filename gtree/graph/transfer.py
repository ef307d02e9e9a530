"""Index arrays between the host and a device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gtree.graph.levels import Ints


def to_host(indices: Tensor) -> Ints:
    """Copy indices into a new NumPy array. If they are on a GPU, this waits for the GPU."""
    try:
        return np.array(indices.cpu().numpy(), dtype=np.int64, order="C")
    except RuntimeError:  # Tensor subclasses and torch.func's wrappers have no NumPy view.
        return np.array(indices.tolist(), dtype=np.int64).reshape(indices.shape)


def to_device(parts: Sequence[Ints], device: torch.device) -> Tensor:
    """Concatenate arrays and copy the result to a device, without waiting for a GPU."""
    # Plain tensors even in inference mode, as a schedule may later serve a training step.
    with torch.inference_mode(False):
        joined = torch.from_numpy(np.concatenate(parts))
        if device.type == "cuda":
            return joined.pin_memory().to(device, non_blocking=True)
        return joined.to(device)
