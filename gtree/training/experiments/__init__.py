"""Recipes that compare several models. Each file has a ``run`` that returns all their scores."""
