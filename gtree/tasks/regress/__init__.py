"""A number or a vector for each sentence or graph, or for each of its nodes."""

from gtree.tasks.regress.task import NodeRegressor, Regressor

__all__ = ["NodeRegressor", "Regressor"]
