"""The tasks on pairs of sentences or formulas."""
