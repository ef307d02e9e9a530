"""What the learned splitters of words and sentences add to a table and a rule. No parser trains.

python benchmarks/splitting.py ewt [--split dev]

Where a parser would learn word boundaries, as for Chinese, both rows get the treebank's tokens.
"""

import argparse
from collections.abc import Iterable, Iterator

from torch_geometric.data import Data

from gtree.tasks import DependencyParser
from gtree.tasks.depend import document_scores
from gtree.tasks.depend.paragraphs import Paragraph, paragraphs
from gtree.tasks.depend.splitting import Splitter, plan_splitting
from gtree.tasks.depend.tokens import spacy_tokens
from gtree.tasks.depend.trees import Analysis, as_forest
from gtree.training.data import load_splits
from gtree.training.settings import choose_settings


def flat_parses(head: dict, texts: Iterable[Paragraph]) -> Iterator[Data]:
    """Split each text, and hang the words of each sentence from its first."""

    def flat(size: int) -> Analysis:
        return Analysis([-1] + [0] * (size - 1), [""] * size, ["dep"] * size)

    splitter = Splitter(head)
    for part in texts:
        is_given = head["learns_boundaries"]
        spans = part.spans if is_given else spacy_tokens(part.text, head["language"])
        yield as_forest((s, flat(len(s.words))) for s in splitter.sentences(part.text, spans))


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("data", help="A data set, or a treebank's folder.")
    flags.add_argument("--split", default="test")
    options = flags.parse_args()
    settings = choose_settings(DependencyParser, {})
    splits = load_splits(DependencyParser, options.data, None, None, settings)
    learned = plan_splitting([splits[s] for s in ("train", "dev") if s in splits], None, "auto")
    plain = learned | {"word_splitter": None, "sentence_ends": None}
    gold = list(splits[options.split])
    alone, running = [part for tree in gold for part in paragraphs([tree])], list(paragraphs(gold))
    print("| Splitter | Single sentences: words | sentences | Documents: words | sentences |")
    for name, head in (("Table and rule", plain), ("Learned", learned)):
        scores = [document_scores(gold, flat_parses(head, texts)) for texts in (alone, running)]
        cells = (f"{100 * s[key]:.2f}" for s in scores for key in ("words", "sentences"))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
