"""Fused sweeps: functions on tensors, with no parameters of their own."""

from gtree.kernels.child_sum import child_sum_sweep
from gtree.kernels.compiled import lstm_sweep, trnn_sweep
from gtree.kernels.nary import nary_sweep
from gtree.kernels.weights import LSTMWeights, TRNNWeights

__all__ = [
    "LSTMWeights",
    "TRNNWeights",
    "child_sum_sweep",
    "lstm_sweep",
    "nary_sweep",
    "trnn_sweep",
]
