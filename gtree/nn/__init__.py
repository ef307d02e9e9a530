"""Tree layers, readouts and word encoders. They need only torch and PyG."""

from gtree.nn.attentive_tree_lstm import AttentiveTreeLSTM
from gtree.nn.bag_of_vectors import BagOfVectors
from gtree.nn.bidirectional import Bidirectional
from gtree.nn.child_sum_tree_lstm import ChildSumTreeLSTM
from gtree.nn.dag_conv import DAGConv
from gtree.nn.dagnn import DAGNN
from gtree.nn.decoders import Context, Decoded, Decoder, SequenceDecoder, StackMachine, TreeDecoder
from gtree.nn.gated_recursive_net import GatedRecursiveNet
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
from gtree.nn.mvrnn import MVRNN
from gtree.nn.nary_tree_lstm import NaryTreeLSTM
from gtree.nn.paths import Path
from gtree.nn.pretrained import PretrainedEncoder
from gtree.nn.readout import root_pool, span_pool
from gtree.nn.relational import (
    AttentionReadout,
    MLPReadout,
    PrediNet,
    Propositions,
    RelationNetwork,
)
from gtree.nn.rntn import RNTN
from gtree.nn.surnn import SURNN
from gtree.nn.topological import Topological
from gtree.nn.tree_conv import TreeConv
from gtree.nn.tree_gru import TreeGRU
from gtree.nn.trnn import TRNN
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
    "Heap",
    "HeapCompose",
    "HeapReadout",
    "MLPReadout",
    "NaryTreeLSTM",
    "Path",
    "PositionKernel",
    "PrediNet",
    "PretrainedEncoder",
    "Propositions",
    "RelationNetwork",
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
