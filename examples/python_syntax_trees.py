"""Python's syntax trees: a Tree-LSTM learns the value of Boolean expressions."""

import random

import torch
from torch_geometric.data import Batch

import gtree
from gtree.transforms import Vocabulary


def expression(depth: int) -> tuple[str, bool]:
    if depth == 0:
        return random.choice([("True", True), ("False", False)])
    (a, p), (b, q) = expression(depth - 1), expression(random.randrange(depth))
    choices = [(f"({a} and {b})", p and q), (f"({a} or {b})", p or q), (f"(not {a})", not p)]
    return random.choice(choices)


random.seed(0)
torch.manual_seed(0)
train, test = (
    [gtree.from_ast(s).update({"y": int(v)}) for s, v in (expression(d) for d in depths)]
    for depths in ([1, 2, 3] * 70, [4] * 100)  # The new expressions are deeper.
)
vocabulary = Vocabulary.from_graphs(train)
seen, new = (Batch.from_data_list(list(map(vocabulary, graphs))) for graphs in (train, test))

words = torch.nn.Embedding(vocabulary.num_words, 16)
tree, output = gtree.nn.ChildSumTreeLSTM(16, 32), torch.nn.Linear(32, 2)


def classify(batch: Batch) -> torch.Tensor:
    h = tree(words(batch.word_id), batch.edge_index)
    return output(gtree.nn.root_pool(h, batch.edge_index, batch.batch))


optimizer = torch.optim.Adam(torch.nn.ModuleList([words, tree, output]).parameters(), lr=0.02)
for _ in range(120):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(classify(seen), seen.y).backward()
    optimizer.step()
print(f"Accuracy on new expressions: {(classify(new).argmax(1) == new.y).float().mean():.2f}")
