"""Parsers that give a sentence a phrase tree, and each phrase a vector."""

from gtree.tasks.parse.base import PhraseParser
from gtree.tasks.parse.cvg import Parser
from gtree.tasks.parse.evalb import bracket_scores
from gtree.tasks.parse.greedy import GreedyParser
from gtree.tasks.parse.plain import Bracketer

__all__ = ["Bracketer", "GreedyParser", "Parser", "PhraseParser", "bracket_scores"]
