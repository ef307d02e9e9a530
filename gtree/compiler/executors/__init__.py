"""The ways to run a program. Each computes the same sweep."""
