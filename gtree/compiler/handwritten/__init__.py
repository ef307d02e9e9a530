"""Fused sweeps: the fast implementations behind the layers of ``gtree.nn``.

A *sweep* computes the states of all nodes, from the leaves up. It is *fused* if it runs as one
autograd operation with a backward pass of its own. These are plain functions on tensors. The
layers hold the parameters and call them, so most users never need this package.
"""

from gtree.compiler.handwritten.child_sum import child_sum_sweep
from gtree.compiler.handwritten.compiled import lstm_sweep, surnn_sweep, trnn_sweep
from gtree.compiler.handwritten.nary import nary_sweep
from gtree.compiler.handwritten.weights import LSTMWeights, SURNNWeights, TRNNWeights

__all__ = [
    "LSTMWeights",
    "SURNNWeights",
    "TRNNWeights",
    "child_sum_sweep",
    "lstm_sweep",
    "nary_sweep",
    "surnn_sweep",
    "trnn_sweep",
]
