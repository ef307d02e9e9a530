"""The stack machine of Chiang and Chen (2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Linear, LSTMCell, Parameter, ReLU, Sequential, Tanh
from torch.nn.functional import pad

from gtree.expressions.notation import postfix_order
from gtree.nn.decoders.base import Decoder, State, missed


class StackMachine(Decoder):
    """The decoder of Chiang and Chen (2019), which builds a binary tree on a stack of vectors.

    Each step pushes a leaf, joins the top two entries by an operator, or stops::

        h_t = LSTM(h_t-1, the vector that the last action left on top)
        r_t = [h_t; the top two vectors; attention(h_t)], each part scaled by a gate
        action  ~ softmax(MLP(r_t))               push, one of the operators, or stop
        operand ~ softmax(candidate . W r_t)      with gates of its own
        an operator turns a and b into tanh(W2 relu(W1 [a; b])), with weights of its own

    So it generates in postfix order, but takes and returns prefix order like every
    :class:`Decoder`.

    Args:
        channels: The size of the context's vectors, and of the decoder's state.
        arities: The number of children of each fixed symbol, which must be 0 or 2.
        dropout: Dropout on the input of the LSTM, and on r.
    """

    def __init__(self, channels: int, arities: Sequence[int], *, dropout: float = 0.0) -> None:
        super().__init__(channels, arities, dropout)
        if set(arities) - {0, 2}:
            raise ValueError(
                f"A stack machine's symbols have 0 or 2 children, got {list(arities)}."
            )
        d, self.operators = channels, [i for i, arity in enumerate(arities) if arity]
        self.embedding = Parameter(torch.randn(len(arities), d) / 4)
        self.first, self.lstm, self.gates = Linear(d, d), LSTMCell(d, d), Linear(4 * d, 6)
        self.action = Sequential(Linear(4 * d, d), ReLU(), Linear(d, 2 + len(self.operators)))
        self.operand = Linear(4 * d, d)
        self.composers = torch.nn.ModuleList(
            Sequential(Linear(2 * d, d), ReLU(), Linear(d, d), Tanh()) for _ in self.operators
        )

    def sorted_loss(self, inputs: State, arity: Tensor, targets: Tensor, alike: Tensor) -> Tensor:
        size = targets.size(1) + 1
        arities, rows = arity.tolist(), []
        for row in targets.tolist():
            order = postfix_order([arities[symbol] for symbol in row if symbol >= 0])
            rows.append([*(row[i] for i in order), len(arities), *[-1] * size][:size])
        steps, state, log_probs = targets.new_tensor(rows), self.begin(inputs, size), []
        for step, live in enumerate((steps >= 0).sum(0).tolist()):
            if live < len(state["h"]):
                state = {key: value[:live] for key, value in state.items()}
            if step:
                self.advance(state, arity, steps[:live, :step])
            log_probs.append(
                pad(self.propose(state, arity, step, size)[0], (0, 0, 0, len(steps) - live))
            )
        return missed(
            torch.stack(log_probs, 1), steps, pad(alike, (0, 1), value=int(alike.min()) - 1)
        )

    def begin(self, inputs: State, size: int) -> State:
        states, summary, own = inputs["states"], inputs["summary"], inputs["own"]
        c = self.first(summary)
        return {
            **{key: inputs[key] for key in ("states", "mask", "allowed")},
            "table": torch.cat([self.embedding.expand(len(states), -1, -1), own], 1),
            "h": c.tanh(),
            "c": c,
            "stack": states.new_zeros(len(states), 2, self.channels),  # The top comes first.
            "depth": states.new_zeros(len(states), dtype=torch.long),
        }

    def propose(self, state: State, arity: Tensor, step: int, size: int) -> tuple[Tensor, Tensor]:
        """As :meth:`Decoder.propose`. The choices are the symbols, and then one more for "stop"."""
        top, allowed, depth = state["stack"][:, :2], state["allowed"], state["depth"].unsqueeze(1)
        state["h"], state["c"] = h, _ = self.lstm(self.drop(top[:, 0]), (state["h"], state["c"]))
        r = self.drop(torch.cat([h.unsqueeze(1), top, self.attend(h, state).unsqueeze(1)], 1))
        gates = self.gates(r.flatten(1)).sigmoid().view(-1, 2, 3, 1)[:, :, [0, 1, 1, 2]]
        for_action, for_operand = (gates * r.unsqueeze(1)).flatten(2).unbind(1)
        action = self.action(for_action).log_softmax(1)
        operand = (state["table"] @ self.operand(for_operand).unsqueeze(2)).squeeze(2)
        pushes = (
            operand.masked_fill(~allowed | (arity > 0), -torch.inf).log_softmax(1) + action[:, :1]
        )
        log_probs = pushes.index_copy(1, arity.nonzero().flatten(), action[:, 2:].to(pushes))
        can_join = (allowed & (arity > 0)).any(1, keepdim=True) | (depth == 0)
        fits = torch.where(arity > 0, depth > 1, can_join & (step + depth + 1 <= size)) & allowed
        return torch.cat([log_probs, action[:, 1:2]], 1), torch.cat([fits, depth == 1], 1)

    def ends(self, state: State, arity: Tensor, row: Tensor, step: Tensor) -> Tensor:
        return step == len(arity)

    def advance(self, state: State, arity: Tensor, steps: Tensor) -> None:
        symbol, stack = steps[:, -1], state["stack"]
        new = state["table"][torch.arange(len(symbol), device=symbol.device), symbol]
        for operator, composer in zip(self.operators, self.composers, strict=True):
            if len(rows := (symbol == operator).nonzero().flatten()):
                new = new.index_copy(0, rows, composer(stack[rows, :2].flip(1).flatten(1)).to(new))
        state["depth"] = state["depth"] + 1 - arity[symbol]
        rest = torch.where(arity[symbol, None, None] > 0, pad(stack[:, 2:], (0, 0, 0, 2)), stack)
        state["stack"] = torch.cat([new.unsqueeze(1), rest[:, : int(state["depth"].max())]], 1)

    def as_prefix(self, steps: list[int]) -> list[int]:
        trees: list[list[int]] = []
        for symbol in steps[:-1]:
            below = [trees.pop(-2), trees.pop()] if symbol in self.operators else []
            trees.append([symbol, *(node for tree in below for node in tree)])
        return trees[0]
