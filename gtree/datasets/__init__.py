"""Public data sets as PyG datasets. Each is downloaded, checked and cached on first use."""

from gtree.datasets.base import GraphDataset
from gtree.datasets.circuits import EPFL
from gtree.datasets.marked import MarkedSpans
from gtree.datasets.plans import load_plans
from gtree.datasets.problems import EnglishProblems, Math23K
from gtree.datasets.recursion import ListOps, Logic, NeuralArchitectures
from gtree.datasets.relations_game import RelationsGame, official_relations_game
from gtree.datasets.reviews import load_reviews
from gtree.datasets.sick import SICK
from gtree.datasets.sst import SST
from gtree.datasets.svo import load_svo
from gtree.datasets.treebanks import CRAFT, GUM
from gtree.datasets.ud import UD
from gtree.datasets.word_orders import generate_orders

__all__ = [
    "CRAFT",
    "EPFL",
    "GUM",
    "SICK",
    "SST",
    "UD",
    "EnglishProblems",
    "GraphDataset",
    "ListOps",
    "Logic",
    "MarkedSpans",
    "Math23K",
    "NeuralArchitectures",
    "RelationsGame",
    "generate_orders",
    "load_plans",
    "load_reviews",
    "load_svo",
    "official_relations_game",
]
