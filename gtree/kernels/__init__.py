"""Fused sweeps: functions on tensors, with no parameters of their own."""

from gtree.kernels.child_sum import child_sum_sweep
from gtree.kernels.compiled import lstm_sweep, surnn_sweep, trnn_sweep
from gtree.kernels.nary import nary_sweep
from gtree.kernels.weights import LSTMWeights, SURNNWeights, TRNNWeights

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
