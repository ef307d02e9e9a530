"""Fused sweeps: functions on tensors, with no parameters of their own."""

from gtree.kernels.child_sum import child_sum_sweep
from gtree.kernels.nary import nary_sweep
from gtree.kernels.sweep import LSTMWeights

__all__ = ["LSTMWeights", "child_sum_sweep", "nary_sweep"]
