"""TreeHeap: a differentiable memory whose slots form a binary tree, with layers that write it."""

from gtree.nn.heap.addresses import count_slots, path_of, route, slot_of
from gtree.nn.heap.kernels import ContentKernel, PositionKernel, SequenceKernel, StructureKernel
from gtree.nn.heap.memory import Heap
from gtree.nn.heap.readout import HeapCompose, HeapReadout
from gtree.nn.heap.tree_heap import TreeHeap, WrittenHeap

__all__ = [
    "ContentKernel",
    "Heap",
    "HeapCompose",
    "HeapReadout",
    "PositionKernel",
    "SequenceKernel",
    "StructureKernel",
    "TreeHeap",
    "WrittenHeap",
    "count_slots",
    "path_of",
    "route",
    "slot_of",
]
