"""Tree layers, readouts and word encoders. They need only torch and PyG."""

from gtree.nn.bag_of_vectors import BagOfVectors
from gtree.nn.child_sum_tree_lstm import ChildSumTreeLSTM
from gtree.nn.nary_tree_lstm import NaryTreeLSTM
from gtree.nn.readout import root_pool
from gtree.nn.tree_conv import TreeConv
from gtree.nn.word_embedding import WordEmbedding

__all__ = [
    "BagOfVectors",
    "ChildSumTreeLSTM",
    "NaryTreeLSTM",
    "TreeConv",
    "WordEmbedding",
    "root_pool",
]
