"""Compiles what the layers would launch, with no GPU, and prints each kernel's target."""

import re
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from gtree import nn
from gtree.compiler.handwritten.gpu import engines
from tests.graphs import full_binary


class Compiler:
    def __init__(self, kernel):
        self.kernel = kernel

    def __getitem__(self, grid):
        def launch(*arguments, **options):
            code = self.kernel.warmup(*arguments, grid=grid, **options).asm
            if code["cubin"]:
                print(re.search(r"\.target (\w+)", code["ptx"])[1])

        return launch


triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)
engines.walk, engines.obstacle = Compiler(engines.walk), lambda device: None
data = full_binary(2)
for dtype in (torch.float32, torch.bfloat16):
    for layer in (
        nn.ChildSumTreeLSTM(300, 150, aggr="mean", dropout=0.1, backend="triton"),
        nn.NaryTreeLSTM(300, 150, leaves_only=True, backend="triton"),
        nn.TRNN(300, 25, backend="triton"),
    ):
        x = torch.ones(7, 300, dtype=dtype)
        layer.to(dtype)(x, data.edge_index, data.edge_rank).sum().backward()
