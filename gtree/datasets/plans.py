"""The query plans that ship with gtree, with the times that PostgreSQL measured."""

import math
from pathlib import Path
from statistics import linear_regression

import torch
from torch_geometric.data import Data

from gtree.io.nested.plans import plan_graph, run_time
from gtree.io.tables.records import json_objects

FILE = Path(__file__).with_name("plans.jsonl.gz")

_SPLITS = {"train": slice(340), "dev": slice(340, 400), "test": slice(400, None)}


def load_plans(split: str = "train") -> list[Data]:
    """Load the plans of generated queries. Each has its execution time in milliseconds as ``y``.

    ``graph_baseline`` is the time by a line that is fitted, on the training plans, from the
    logarithm of the planner's cost to that of the time.

    Args:
        split: ``"train"``, ``"dev"`` or ``"test"``.
    """
    if split not in _SPLITS:
        raise ValueError(f"The plans have the splits {', '.join(_SPLITS)}; got {split!r}.")
    plans = [plan for _, plan in json_objects(FILE)]
    costs = [math.log1p(plan["Plan"]["Total Cost"]) for plan in plans]
    times = [math.log(run_time(plan)) for plan in plans]
    slope, intercept = linear_regression(costs[_SPLITS["train"]], times[_SPLITS["train"]])
    return [
        plan_graph(plan).update(
            {
                "y": torch.tensor(run_time(plan)),
                "graph_baseline": torch.tensor(math.exp(slope * cost + intercept)),
                "source": plan["Query Text"],
            }
        )
        for plan, cost in zip(plans[_SPLITS[split]], costs[_SPLITS[split]], strict=True)
    ]
