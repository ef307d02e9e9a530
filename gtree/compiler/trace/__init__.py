"""Runs a cell's Python on symbols, and lowers the torch calls that it makes."""
