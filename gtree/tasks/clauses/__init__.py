"""Who did what to whom: every clause of a dependency tree, by rule and as whole phrases."""

from gtree.tasks.clauses.answers import clause_lines, clause_scores, clauses_by_rule
from gtree.tasks.clauses.rule import ROLES, Clause, find_clauses

__all__ = ["ROLES", "Clause", "clause_lines", "clause_scores", "clauses_by_rule", "find_clauses"]
