"""And-inverter circuits: their graphs, their cones, and how often each gate is 1."""

import random
from dataclasses import dataclass

import torch
from torch_geometric.data import Data

from gtree.graph import NO_LABEL, make_graph
from gtree.graph.notation import GRAPH
from gtree.io.circuits.meetings import MEETINGS, meetings

PATTERNS = 16_384
"""The random inputs of a simulation. A gate's share then has a standard error of at most 0.004."""

_PATTERNS_AT_ONCE = 4_096


@dataclass
class Circuit:
    """A circuit of two-input AND gates, whose wires may invert.

    Signals have numbers. A wire is a *literal*: twice the number of its signal, plus 1 if it
    inverts. Signal 0 is always false.

    Attributes:
        sources: For each signal that no gate computes, ``"input"`` or ``"latch"``.
        gates: For each gate's signal, its two literals. A gate comes after those that it reads.
        outputs: The literals that leave the circuit.
    """

    sources: dict[int, str]
    gates: dict[int, tuple[int, int]]
    outputs: list[int]

    def graph(self, *, labelled: bool = False) -> Data:
        """Return the circuit as a DAG. A signal that is inverted anywhere gets one ``not`` node.

        ``x`` says where paths from one signal meet again: see :func:`meetings`.
        ``node_baseline`` has each gate's share of ones as estimated from independent inputs. A
        model reads both. If ``labelled``, ``node_y`` has the simulated share.
        """
        used = {*self.outputs, *(literal for pair in self.gates.values() for literal in pair)}
        words, edges, node_of = list[str](), list[tuple[int, int, int]](), dict[int, int]()

        def add(word: str, *literals: int) -> int:
            edges.extend((node_of[wire], len(words), rank) for rank, wire in enumerate(literals))
            words.append(word)
            return len(words) - 1

        constant = {0: "false"} if used & {0, 1} else {}
        for signal, word in (constant | self.sources | dict.fromkeys(self.gates, "and")).items():
            node_of[2 * signal] = add(word, *self.gates.get(signal, ()))
            if 2 * signal + 1 in used:
                node_of[2 * signal + 1] = add("not", 2 * signal)
        for literal in self.outputs:
            add("output", literal)
        data = make_graph(edges, words).update(
            {"notation": GRAPH, "feature_names": "node_baseline"}
        )
        gates = torch.tensor([node_of[2 * signal] for signal in self.gates], dtype=torch.long)
        data.x = torch.zeros(len(words), MEETINGS).index_copy_(0, gates, meetings(self.gates))
        shares = {"node_baseline": self.independent()}
        for key, values in (shares | {"node_y": self.simulated()} if labelled else shares).items():
            data[key] = torch.full((len(words),), float(NO_LABEL))
            data[key][gates] = torch.tensor(values)
        return data

    def simulated(self) -> list[float]:
        """The share of random inputs for which each gate is 1. It is the same in every call."""
        draw, ones = random.Random(0), dict.fromkeys(self.gates, 0)
        masks = 0, (1 << _PATTERNS_AT_ONCE) - 1
        for _ in range(PATTERNS // _PATTERNS_AT_ONCE):  # Each bit of an integer is one pattern.
            bits = {0: 0} | {signal: draw.getrandbits(_PATTERNS_AT_ONCE) for signal in self.sources}
            for signal, (a, b) in self.gates.items():
                bits[signal] = (bits[a // 2] ^ masks[a % 2]) & (bits[b // 2] ^ masks[b % 2])
                ones[signal] += bits[signal].bit_count()
        return [count / PATTERNS for count in ones.values()]

    def independent(self) -> list[float]:
        """The same shares, if each gate's two inputs were independent. That is exact on a tree."""
        share = {0: 0.0} | dict.fromkeys(self.sources, 0.5)
        for signal, (a, b) in self.gates.items():
            share[signal] = abs(a % 2 - share[a // 2]) * abs(b % 2 - share[b // 2])
        return [share[signal] for signal in self.gates]

    def cone(self, top: int, most: int) -> "Circuit":
        """Cut out a gate with the nearest gates that feed it, ``most`` in all.

        The signals that enter the cone become its inputs. The gates must be numbered in order, as
        those of a binary file are.
        """
        kept, entering = [top], set[int]()
        for gate in kept:
            for signal in (literal // 2 for literal in self.gates[gate]):
                if signal in self.gates and len(kept) < most and signal not in kept:
                    kept.append(signal)
                entering.add(signal)
        sources = dict.fromkeys(sorted(entering - {0, *kept}), "input")
        return Circuit(sources, {gate: self.gates[gate] for gate in sorted(kept)}, [2 * top])
