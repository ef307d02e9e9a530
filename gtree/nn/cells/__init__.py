"""The cells: each computes a node's state from its input and its children's states."""
