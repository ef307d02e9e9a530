"""The small language in which a cell's step is written, and its derivatives."""
