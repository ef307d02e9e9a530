"""Tree layers, readouts and word encoders. They need only torch and PyG."""

from gtree.nn.baselines.bag_of_vectors import BagOfVectors
from gtree.nn.bidirectional import Bidirectional
from gtree.nn.cells.attentive_tree_lstm import AttentiveTreeLSTM
from gtree.nn.cells.child_sum_tree_lstm import ChildSumTreeLSTM
from gtree.nn.cells.dag_conv import DAGConv
from gtree.nn.cells.gated_recursive_net import GatedRecursiveNet
from gtree.nn.cells.gated_sum import GatedSum
from gtree.nn.cells.mvrnn import MVRNN
from gtree.nn.cells.nary_tree_lstm import NaryTreeLSTM
from gtree.nn.cells.rntn import RNTN
from gtree.nn.cells.surnn import SURNN
from gtree.nn.cells.tree_gru import TreeGRU
from gtree.nn.cells.trnn import TRNN
from gtree.nn.dagnn import DAGNN
from gtree.nn.decoders import Context, Decoded, Decoder, SequenceDecoder, StackMachine, TreeDecoder
from gtree.nn.heap import (
    ContentKernel,
    Heap,
    HeapCompose,
    HeapReadout,
    PositionKernel,
    SequenceKernel,
    StructureKernel,
    TreeHeap,
)
from gtree.nn.learned import LearnedTree
from gtree.nn.pretrained import PretrainedEncoder
from gtree.nn.readouts.paths import Path
from gtree.nn.readouts.pools import root_pool, span_pool
from gtree.nn.relational import (
    AttentionReadout,
    MLPReadout,
    PrediNet,
    Propositions,
    RelationNetwork,
)
from gtree.nn.rounds import Rounds
from gtree.nn.topological import Topological
from gtree.nn.tree_conv import TreeConv
from gtree.nn.word_embedding import WordEmbedding

__all__ = [
    "DAGNN",
    "MVRNN",
    "RNTN",
    "SURNN",
    "TRNN",
    "AttentionReadout",
    "AttentiveTreeLSTM",
    "BagOfVectors",
    "Bidirectional",
    "ChildSumTreeLSTM",
    "ContentKernel",
    "Context",
    "DAGConv",
    "Decoded",
    "Decoder",
    "GatedRecursiveNet",
    "GatedSum",
    "Heap",
    "HeapCompose",
    "HeapReadout",
    "LearnedTree",
    "MLPReadout",
    "NaryTreeLSTM",
    "Path",
    "PositionKernel",
    "PrediNet",
    "PretrainedEncoder",
    "Propositions",
    "RelationNetwork",
    "Rounds",
    "SequenceDecoder",
    "SequenceKernel",
    "StackMachine",
    "StructureKernel",
    "Topological",
    "TreeConv",
    "TreeDecoder",
    "TreeGRU",
    "TreeHeap",
    "WordEmbedding",
    "root_pool",
    "span_pool",
]
