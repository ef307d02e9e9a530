"""PyG transforms for gtree graphs. They need only torch and PyG."""

from gtree.transforms.binarize import Binarize
from gtree.transforms.chain import Chain
from gtree.transforms.collapse import CollapseUnaries
from gtree.transforms.control_tree import ControlTree
from gtree.transforms.coordinates import AddCoordinates
from gtree.transforms.gnn_edges import AddGNNEdges
from gtree.transforms.join_roots import JoinRoots
from gtree.transforms.linearize import Linearize
from gtree.transforms.prune import PruneToPath, PruneToSubtree
from gtree.transforms.reroot import Reroot
from gtree.transforms.share_subtrees import ShareSubtrees
from gtree.transforms.shared_arguments import AddSharedArguments
from gtree.transforms.simplify import SimplifyTreebank
from gtree.transforms.span_places import AddSpanPlaces
from gtree.transforms.vocabulary import Vocabulary

__all__ = [
    "AddCoordinates",
    "AddGNNEdges",
    "AddSharedArguments",
    "AddSpanPlaces",
    "Binarize",
    "Chain",
    "CollapseUnaries",
    "ControlTree",
    "JoinRoots",
    "Linearize",
    "PruneToPath",
    "PruneToSubtree",
    "Reroot",
    "ShareSubtrees",
    "SimplifyTreebank",
    "Vocabulary",
]
