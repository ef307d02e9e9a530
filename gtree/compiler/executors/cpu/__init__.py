"""The sweeps in numba. Each is one compiled call that runs on torch's own threads."""
