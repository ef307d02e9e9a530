"""The largest inputs that gtree accepts. Below them, time and memory follow nodes plus edges."""

MAX_DEPTH = 100_000
"""Edges on the longest path of a graph."""

MAX_NODES = 1_000_000
"""Nodes of one graph that is read from a file."""

MAX_BATCH_NODES = 100_000_000
"""Nodes of one batch, or of one ``Schedule``."""

MAX_TEXT_CHARACTERS = 100_000
"""Characters of one text that is sent to a parser."""

MAX_PUNCTUATION = 2_000
"""Punctuation marks in a row at either end of a word. spaCy's tokenizer is quadratic in them."""

MAX_LINE_CHARACTERS = 50_000_000
"""Characters on one line of a file. A .json file is often one line, and may have ten times more."""

MAX_PARSED_WORDS = 200
"""Words of a sentence that gets a phrase tree. The search is cubic in them."""

MAX_DEPENDENCY_WORDS = 1_000
"""Words of a sentence for the ``depend`` task, which scores every pair of words."""

MAX_CANDIDATES = 5_000
"""Trees in a k-best list, or hypotheses in a beam."""

MAX_PAIRS = 100_000_000
"""Pairs of nodes in one call of a Relation Network."""

MAX_IMAGES = 2_000_000
"""Images of the Relations Game in one file or generated set."""

MAX_LEARNED_TOKENS = 5_000
"""Tokens over which a tree is learned. Each step of the search looks at the whole row."""
