"""Renders a program as one Triton kernel for the forward pass, and one for the backward pass."""
