"""Readouts that relate the nodes of a graph to each other. All take ``(x, pos, batch, size)``."""

from gtree.nn.relational.baselines import AttentionReadout, MLPReadout
from gtree.nn.relational.predinet import PrediNet, Propositions
from gtree.nn.relational.relation_network import RelationNetwork

__all__ = ["AttentionReadout", "MLPReadout", "PrediNet", "Propositions", "RelationNetwork"]
