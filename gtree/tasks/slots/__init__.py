"""Who did what to whom: a sentence's predicate, subject and object, as slots of a TreeHeap."""

from gtree.tasks.slots.answers import slot_name
from gtree.tasks.slots.baseline import slots_by_rule
from gtree.tasks.slots.gold import gold_heaps
from gtree.tasks.slots.task import Slots

__all__ = ["Slots", "gold_heaps", "slot_name", "slots_by_rule"]
