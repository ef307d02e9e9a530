"""A heap for each clause, whose slots are the clause's five roles."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from torch_geometric.data import Batch, Data

from gtree import nn
from gtree.tasks.base import Outputs
from gtree.tasks.clauses import ROLES, find_clauses
from gtree.tasks.metrics import precision_recall_f1
from gtree.tasks.slots.gold import EMPTY
from gtree.tasks.slots.readings import FIRST, IN_CLAUSE


class ClauseHeap(torch.nn.Module):
    """Finds a sentence's predicates in its first reading, and a clause's roles in its own."""

    def __init__(self, channels: int, *, exclusive: bool) -> None:
        super().__init__()
        kernel = nn.ContentKernel(channels, channels)
        self.heap = nn.TreeHeap(channels, depth=2, kernel=kernel, exclusive=exclusive)
        self.predicates = torch.nn.Linear(channels, 1)

    @staticmethod
    def targets(parse: Data, readings: Data) -> dict[str, Tensor]:
        """Return the tensors that the loss and the scores need.

        ``gold_clauses`` has a row of roles for each reading, of which only the last ones belong to
        clauses. ``by_rule`` counts the rule's correct clauses, and all of its clauses.
        """
        gold = parse.gold_clauses
        is_predicate = torch.zeros(readings.num_nodes, dtype=torch.bool).index_fill(
            0, gold[:, 0], 1
        )
        by_rule = set(find_clauses(parse))
        return {
            "gold_clauses": pad(gold, (0, 0, len(readings.sizes) - len(gold), 0), value=EMPTY),
            "is_predicate": is_predicate,
            "by_rule": torch.tensor(
                [[len(by_rule & set(map(tuple, gold.tolist()))), len(by_rule)]]
            ),
        }

    def forward(self, features: Tensor, batch: Batch, reading: Tensor, start: Tensor) -> Outputs:
        """``reading`` gives each node's reading; ``start [readings, 1]`` a reading's first node."""
        marks, logits = batch.label_id[:, 2], self.predicates(features).squeeze(1)
        hidden = self.heap.kernel(features, None, reading)
        heap = self.heap.write(features[:, :0], hidden, reading, len(start))
        roles = heap.best()[0][:, : len(ROLES)]
        roles = torch.where(roles < 0, roles, roles - start)
        predicates = (logits > 0) & (marks == FIRST)
        outputs = {"roles": roles, "predicates": predicates}
        if "gold_clauses" not in batch:
            return outputs

        gold, is_clause = batch.gold_clauses, marks[start[:, 0]] >= IN_CLAUSE
        tokens = pad(torch.where(gold < 0, gold, gold + start), (0, 2), value=EMPTY)
        misses = binary_cross_entropy_with_logits(
            logits, batch.is_predicate.to(logits), reduction="none"
        )
        loss = (misses * (marks == FIRST)).sum() - (heap.log_prob(tokens).sum(1) * is_clause).sum()
        in_first = batch.ptr[batch.batch[start[:, 0]]] + gold[:, 0].clamp(min=0)
        right = (roles == gold)[:, 1:].all(1) & predicates[in_first] & is_clause
        counts = torch.stack(
            [right.sum(), is_clause.sum(), predicates.sum(), *batch.by_rule.sum(0)]
        )
        return outputs | {"clause_loss": loss.view(1), "clause_counts": counts.unsqueeze(0)}

    @staticmethod
    def metrics(outputs: Outputs, *, with_rule: bool) -> dict[str, float]:
        right, gold, predicted, rule_right, rule_predicted = (
            outputs["clause_counts"].sum(0).tolist()
        )
        scores = precision_recall_f1(right, gold, predicted)
        if with_rule:
            scores["rule_f1"] = precision_recall_f1(rule_right, gold, rule_predicted)["f1"]
        return {f"clauses.{name}": value for name, value in scores.items()}
