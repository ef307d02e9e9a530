"""PyG datasets: download, check, cache."""

from gtree.datasets.base import GraphDataset
from gtree.datasets.reviews import load_reviews
from gtree.datasets.sick import SICK
from gtree.datasets.sst import SST
from gtree.datasets.ud import UD

__all__ = ["SICK", "SST", "UD", "GraphDataset", "load_reviews"]
