"""Runs a program in torch operations, on any device."""
