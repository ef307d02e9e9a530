"""Graphs with attributes: node-link JSON, GraphML and networkx."""
