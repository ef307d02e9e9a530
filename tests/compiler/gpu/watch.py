"""Watches every load and store of a kernel in Triton's interpreter.

The interpreter runs programs one after another and ignores barriers, so a kernel can give the
right result there and still race on a card. These rules leave no room for a race.
"""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from triton.runtime.interpreter import interpreter_builder as builder

from gtree.compiler.executors.triton import engine


class _Memory:
    """What one launch has done to each element of a tensor."""

    def __init__(self, tensor):
        self.start, self.step = tensor.data_ptr(), tensor.itemsize
        self.end = self.start + tensor.nbytes
        self.is_read = np.zeros(tensor.numel(), bool)
        self.writer, self.phase = np.full((2, tensor.numel()), -1)


class _Watch:
    def start(self, arguments):
        self.memories = [_Memory(t) for t in arguments if isinstance(t, torch.Tensor)]
        self.phase = 0

    def barrier(self):
        self.phase += 1

    def access(self, pointers, mask, *, is_store):
        is_used = np.broadcast_to(mask.data != 0, pointers.data.shape)
        addresses = pointers.data[is_used].astype(np.int64)
        if not len(addresses):
            return
        low, high = addresses.min(), addresses.max()
        memory = next((m for m in self.memories if m.start <= low and high < m.end), None)
        assert memory, "an address is out of bounds"
        places = (addresses - memory.start) // memory.step
        program, writer = builder.grid_idx[0] + (builder.grid_idx[1] << 32), memory.writer[places]
        if not is_store:
            assert ((writer < 0) | (writer == program)).all(), "a program reads another's store"
            assert (memory.phase[places] < self.phase).all(), "no barrier follows a store"
            memory.is_read[places] = True
        elif len(memory.writer) > 1:  # Any number of threads may clear the one flag.
            assert not memory.is_read[places].any(), "an element is read before it is stored"
            is_first = (writer < 0).all() and len(np.unique(places)) == len(places)
            assert is_first, "an element is stored twice"
            memory.writer[places], memory.phase[places] = program, self.phase


@contextmanager
def watched():
    """A launch within this context fails if it breaks a rule. New memory is full of NaN."""
    watch, launch = _Watch(), engine.launch
    load, store = builder.create_masked_load, builder.create_masked_store

    def watched_launch(kernel, grid, arguments):
        watch.start(arguments)
        launch(kernel, grid, arguments)

    def watched_load(pointers, mask, *rest):
        watch.access(pointers, mask, is_store=False)
        return load(pointers, mask, *rest)

    def watched_store(pointers, value, mask, *rest):
        watch.access(pointers, mask, is_store=True)
        return store(pointers, value, mask, *rest)

    was_deterministic = torch.are_deterministic_algorithms_enabled()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "launch", watched_launch)
        patch.setattr(builder, "create_masked_load", watched_load)
        patch.setattr(builder, "create_masked_store", watched_store)
        patch.setattr(builder, "create_barrier", watch.barrier)
        torch.use_deterministic_algorithms(True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(was_deterministic)
