"""Dependency trees in CoNLL-U, and phrase trees in brackets."""
