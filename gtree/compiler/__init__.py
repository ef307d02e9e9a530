"""Derives a fused sweep and its backward pass from one step of a cell. See docs/compiler.md."""
