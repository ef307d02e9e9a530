"""Compiles kernels for a GPU that need not be there. ``gpu_kernels.py`` runs this.

It is a process of its own because Triton, once imported, either interprets or compiles. It reads a
JSON list of ``[text, argument types, architecture]``, and prints a line of JSON for each.
"""

import io
import json
import re
import sys
import time
from contextlib import redirect_stdout
from types import SimpleNamespace

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import MockTensor

from gtree.compiler.executors.triton.kernels import OPTIONS, as_kernel

_SCALARS = {"i32": 1, "fp32": 1.0}


def compiled(text: str, types: list[str], architecture: int) -> dict[str, float]:
    kernel, started = as_kernel(text), time.perf_counter()
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        get_current_device=lambda: architecture,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    arguments = [
        MockTensor(tl.str_to_ty(kind, None).element_ty) if kind[0] == "*" else _SCALARS[kind]
        for kind in types
    ]
    triton.knobs.nvidia.dump_ptxas_log = triton.knobs.compilation.always_compile = True
    with redirect_stdout(io.StringIO()) as log:
        binary = kernel.warmup(*arguments, grid=(1,), **OPTIONS)
    (registers,), ptx = re.findall(r"Used (\d+) registers", log.getvalue()), binary.asm["ptx"]
    return {
        "architecture": int(re.findall(r"\.target sm_(\d+)", ptx)[0]),
        "registers": int(registers),
        "spilled": max(map(int, re.findall(r"(\d+) bytes spill stores", log.getvalue()))),
        "shared": binary.metadata.shared,
        "barriers": len(re.findall(r"\bbar(rier)?\.sync", ptx)),
        # No barrier orders a load from the read-only cache. libdevice's sine has some of its own.
        "unordered": len(re.findall(r"ld\.global\.nc|\batom\.|\bred\.", ptx)),
        "seconds": time.perf_counter() - started,
    }


if __name__ == "__main__":
    for job in json.load(sys.stdin):
        print(json.dumps(compiled(*job)), flush=True)
