"""How far the rule for clauses agrees with annotations of EWT that it never reads.

    python benchmarks/clauses.py
    python benchmarks/clauses.py --split dev --pipeline en_core_web_sm --differences

The rule gets words, tags and the basic tree. It is compared with the enhanced arcs and the features
Polarity and Voice. docs/clauses.md says what each row counts.
"""

import argparse
from collections import Counter, defaultdict

import conllu
from torch_geometric.data import Data

import gtree
from gtree.datasets import UD
from gtree.graph.convention import heads_of
from gtree.tasks.clauses import find_clauses
from gtree.tasks.metrics import precision_recall_f1

SUBJECTS, OBJECTS, IMPLIED = "Subjects", "Objects and recipients", "Of both, not in the basic tree"
NEGATED, PASSIVE = "Negated", "Passive"

Facts = dict[str, set[tuple[int, ...]]]
"""For each row of the table, what holds in one sentence: a predicate, and perhaps an argument."""


def enhanced_arguments(words: list[conllu.Token]) -> list[tuple[int, int, str]]:
    """Return each predicate, argument and relation. Of "Al and Bo", only Al counts."""
    arcs = {
        (head - 1, node, relation.removesuffix(":xsubj"))
        for node, word in enumerate(words)
        for relation, head in word["deps"]
        if isinstance(head, int)
        and relation.startswith(("nsubj", "csubj", "obj", "iobj", "obl:agent"))
    }
    return [
        (head, node, relation)
        for head, node, relation in arcs
        if not relation.endswith(":outer")
        and not (
            words[node]["deprel"] == "conj" and (head, words[node]["head"] - 1, relation) in arcs
        )
    ]


def annotated(words: list[conllu.Token]) -> Facts:
    facts: Facts = defaultdict(set)
    features = [word["feats"] or {} for word in words]
    for head, node, relation in enhanced_arguments(words):
        is_subject = "subj" in relation
        is_passive = features[head].get("Voice") == "Pass"
        acts = relation == "obl:agent" or (is_subject and not is_passive)
        facts[SUBJECTS if acts else OBJECTS].add((head, node))
        if is_subject and is_passive:
            facts[PASSIVE].add((head,))
    for word, own in zip(words, features, strict=True):
        is_negative = "Neg" in (own.get("Polarity"), own.get("PronType"))  # The second is "never".
        if is_negative and word["deprel"] in ("advmod", "cc", "cc:preconj"):
            facts[NEGATED].add((word["head"] - 1,))
    return facts


def by_rule(parse: Data, words: list[conllu.Token]) -> Facts:
    """A clause counts as passive if EWT's subject of it is the rule's object or recipient."""
    facts: Facts = defaultdict(set)
    heads = heads_of(parse)
    subjects = {(head, node) for head, node, name in enhanced_arguments(words) if "subj" in name}
    for predicate, subject, thing, recipient, negation in find_clauses(parse):
        if subject >= 0:
            facts[SUBJECTS].add((predicate, subject))
        for node in (thing, recipient):
            if (predicate, node) in subjects:
                facts[PASSIVE].add((predicate,))
            if node >= 0 and not is_no_object_in_ud(parse, heads, predicate, node):
                facts[OBJECTS].add((predicate, node))
        if negation >= 0:
            facts[NEGATED].add((predicate,))
    return facts


def is_no_object_in_ud(parse: Data, heads: list[int], predicate: int, node: int) -> bool:
    """Whether the word heads a complement, or is a recipient after "to"."""
    relation = parse.relations[node]
    if relation == "pobj":
        return heads[heads[node]] == predicate
    return heads[node] == predicate and relation in (
        "ccomp",
        "xcomp",
        "obl",
        "acomp",
        "attr",
        "oprd",
    )


def is_noun_of_participle(words: list[conllu.Token], predicate: int, node: int) -> bool:
    """As *songs* is in "songs written by Al". EWT has no enhanced arcs for these."""
    while words[predicate]["deprel"] in ("conj", "xcomp"):
        predicate = words[predicate]["head"] - 1
    return words[predicate]["deprel"] == "acl" and words[predicate]["head"] - 1 == node


def comparable(facts: Facts, words: list[conllu.Token], *, verbs_only: bool) -> Facts:
    """Keep the facts about verbs; and unless ``verbs_only``, about words with a copula."""
    predicates = {node for node, word in enumerate(words) if word["upos"] == "VERB"}
    if not verbs_only:
        predicates |= {word["head"] - 1 for word in words if word["deprel"] == "cop"}
        for node, word in enumerate(words):
            if word["deprel"] == "conj" and word["head"] - 1 in predicates:
                predicates.add(node)
    rows = SUBJECTS, OBJECTS, IMPLIED, NEGATED, PASSIVE
    kept = {row: {fact for fact in facts[row] if fact[0] in predicates} for row in rows}
    for row in (SUBJECTS, OBJECTS):
        kept[row] = {fact for fact in kept[row] if not is_noun_of_participle(words, *fact)}
    arguments = ((*fact, row == SUBJECTS) for row in (SUBJECTS, OBJECTS) for fact in kept[row])
    kept[IMPLIED] = {fact for fact in arguments if words[fact[1]]["head"] - 1 != fact[0]}
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", choices=["train", "dev", "test"])
    parser.add_argument("--pipeline", help="Parse EWT's words with this, in place of its trees.")
    parser.add_argument("--differences", action="store_true", help="Print each difference.")
    options = parser.parse_args()
    trees = parses = list(UD(options.split))
    if options.pipeline:
        parses = gtree.from_text([tree.words for tree in trees], options.pipeline, cache=True)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for tree, parse in zip(trees, parses, strict=True):
        words = [word for word in conllu.parse(tree.conllu)[0] if isinstance(word["id"], int)]
        gold, found = (
            comparable(facts, words, verbs_only=bool(options.pipeline))
            for facts in (annotated(words), by_rule(parse, words))
        )
        for row in gold:
            counts[row].update(
                both=len(gold[row] & found[row]), gold=len(gold[row]), found=len(found[row])
            )
            if options.differences and row != IMPLIED:
                for fact in sorted(gold[row] ^ found[row]):
                    text = " ".join(f"[{w}]" if n in fact else w for n, w in enumerate(tree.words))
                    side = "only EWT" if fact in gold[row] else "only the rule"
                    print(row, side, words[fact[0]]["deprel"], text, sep="\t")

    print("| | In EWT | Precision | Recall |\n|---|---|---|---|")
    for row, count in counts.items():
        scores = precision_recall_f1(count["both"], count["gold"], count["found"])
        percents = (f"{100 * scores[name]:.1f}" for name in ("precision", "recall"))
        print("|", " | ".join([row, f"{count['gold']:,}", *percents]), "|")


if __name__ == "__main__":
    main()
