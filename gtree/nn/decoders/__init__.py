"""Decoders that generate a tree, such as an equation, while attending to an encoded text."""

from gtree.nn.decoders.base import Context, Decoded, Decoder
from gtree.nn.decoders.stack_machine import StackMachine
from gtree.nn.decoders.tree import SequenceDecoder, TreeDecoder

__all__ = ["Context", "Decoded", "Decoder", "SequenceDecoder", "StackMachine", "TreeDecoder"]
