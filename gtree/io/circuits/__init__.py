"""Logic circuits: AIGER files, and their simulation."""
