"""The tree-structured decoder of Liu, Guan, Li and Kawahara (2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Linear, Parameter
from torch.nn.functional import pad

from gtree.nn.cells.nary_tree_lstm import NaryTreeLSTM
from gtree.nn.decoders.base import Decoder, State, missed
from gtree.nn.decoders.stack import empty_stack, push


class TreeDecoder(Decoder):
    """The decoder of Liu, Guan, Li and Kawahara (2019), which generates a tree in prefix order.

    Each step reads the output at the node's parent, its left sibling and the previous symbol::

        e_t = [o_parent; embedding(left sibling); embedding(previous symbol)]
        h_t = LSTM(h_t-1, e_t)
        o_t = tanh(W [h_t; attention(h_t)])
        y_t ~ softmax(V o_t)

    At the root, o_parent is the text's summary. A missing sibling is zero. The arities show when
    the tree is complete, so there is no end token. For one of a text's own symbols (see
    :class:`Context`), the embedding and the row of V are computed from that symbol's vector.

    Args:
        channels: The size of the context's vectors, and of the decoder's state.
        arities: The number of children of each fixed symbol.
        parent: Include the parent's output in e.
        sibling: Include the left sibling in e.
        compose: Encode the left sibling's whole subtree with an N-ary Tree-LSTM. By default only
            its top symbol is read.
        dropout: Dropout on the embeddings, and on the input of the output layer.

    Example::

        decoder = gtree.nn.TreeDecoder(16, arities=[2, 0, 0])  # An operator and two constants.
        states = torch.randn(1, 5, 16)  # One text of five tokens, from any encoder.
        context = gtree.nn.Context(states, torch.ones(1, 5, dtype=torch.bool), states.mean(1))
        decoder.loss(context, torch.tensor([[0, 1, 2]])).sum().backward()
        best = decoder.search(context, beam=3, max_size=7)[0][0]
        print(best.symbols, best.log_prob)
    """

    def __init__(
        self,
        channels: int,
        arities: Sequence[int],
        *,
        parent: bool = True,
        sibling: bool = True,
        compose: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(channels, arities, dropout)
        d, e = channels, channels // 2
        self.parent, self.sibling = parent, sibling
        self.embedding = Parameter(torch.randn(len(arities), e) / 2)
        self.own_embedding, self.own_key = Linear(d, e), Linear(d, d, bias=False)
        self.first, self.W_in = Linear(d, d), Linear(2 * e if sibling else e, 4 * d)
        self.W_state = Linear(2 * d if parent else d, 4 * d, bias=False)
        self.W_out, self.V = Linear(2 * d, d), Linear(d, len(arities))
        self.cell = NaryTreeLSTM(e, e, arity=max(*arities, 1)) if compose and sibling else None

    def sorted_loss(self, inputs: State, arity: Tensor, targets: Tensor, alike: Tensor) -> Tensor:
        state, is_symbol, size = self.begin(inputs, targets.size(1)), targets >= 0, targets.size(1)
        for step, step_arity in enumerate(arity[targets].unbind(1)):
            push(state, step, step_arity)
        x = _pick(state["table"], targets)
        parts = [pad(x[:, :-1], (0, 0, 1, 0))]
        if self.sibling:
            subtrees = x if self.cell is None else self._compose(self.cell, x, state, is_symbol)
            parts.append(_pick(subtrees, state["sibling"][:, :size]))
        by_step = torch.cat(parts, 2).transpose(0, 1)[is_symbol.T]
        outputs, live = [], {key: state[key] for key in ("states", "mask", "h", "c", "o", "parent")}
        for step, gates in enumerate(
            self.W_in(self.drop(by_step)).split(is_symbol.sum(0).tolist())
        ):
            if len(gates) < len(live["h"]):
                live = {key: value[: len(gates)] for key, value in live.items()}
            outputs.append(self._step(live, gates, step))
        o = x.new_zeros(size, len(x), self.channels, dtype=outputs[0].dtype)
        o = o.index_put((is_symbol.T,), self.drop(torch.cat(outputs))).transpose(0, 1)
        return missed(self._log_probs(o, state), targets, alike)

    def begin(self, inputs: State, size: int) -> State:
        states, summary, own = inputs["states"], inputs["summary"], inputs["own"]
        fixed, h = self.embedding.expand(len(states), -1, -1), self.first(summary)
        return empty_stack(len(states), size, states.device) | {
            **{key: inputs[key] for key in ("states", "mask", "allowed")},
            "table": torch.cat([fixed, self.own_embedding(own)], 1),
            "keys": self.own_key(own) / self.channels**0.25,
            "h": h.tanh(),
            "c": h,
            "o": summary.unsqueeze(1),
            "x": fixed[:, :0],
        }

    def propose(self, state: State, arity: Tensor, step: int, size: int) -> tuple[Tensor, Tensor]:
        x, sibling = state["x"], state["sibling"][:, step : step + 1]
        inputs = [x[:, -1:] if step else x.new_zeros(len(x), 1, x.size(2))]
        if self.sibling:
            if self.cell is not None and step:
                below = (torch.arange(step, device=x.device) >= sibling) & (sibling >= 0)
                x = self._compose(self.cell, x, state, below)
            inputs.append(_pick(x, sibling) if step else inputs[0])
        o = self._step(state, self.W_in(torch.cat(inputs, 2).squeeze(1)), step)
        fits = state["allowed"] & (step + state["open"].unsqueeze(1) + arity <= size)
        return self._log_probs(o.unsqueeze(1), state).squeeze(1), fits

    def ends(self, state: State, arity: Tensor, row: Tensor, step: Tensor) -> Tensor:
        return state["open"][row] + arity[step] == 1

    def advance(self, state: State, arity: Tensor, steps: Tensor) -> None:
        push(state, steps.size(1) - 1, arity[steps[:, -1]])
        state["x"] = torch.cat([state["x"], _pick(state["table"], steps[:, -1:])], 1)

    def _step(self, state: State, gates: Tensor, step: int) -> Tensor:
        """``state["o"]`` has the summary, and then each step's output."""
        h = state["h"]
        if self.parent:
            h = torch.cat([h, _pick(state["o"], state["parent"][:, step, None] + 1)[:, 0]], 1)
        gates = gates + self.W_state(h)
        i, f, out = gates[:, self.channels :].sigmoid().chunk(3, 1)
        state["c"] = f * state["c"] + i * gates[:, : self.channels].tanh()
        state["h"] = h = out * state["c"].tanh()
        o = self.W_out(torch.cat([h, self.attend(h, state)], 1)).tanh()
        if self.parent:
            state["o"] = torch.cat([state["o"], o.unsqueeze(1)], 1)
        return o

    def _log_probs(self, o: Tensor, state: State) -> Tensor:
        logits = torch.cat([self.V(o), o @ state["keys"].mT], 2)
        return logits.masked_fill(~state["allowed"].unsqueeze(1), -torch.inf).log_softmax(2)

    @staticmethod
    def _compose(cell: NaryTreeLSTM, x: Tensor, stack: State, chosen: Tensor) -> Tensor:
        """The cell's state at the chosen steps, which make whole subtrees; zero at the others."""
        size, node = chosen.size(1), chosen.flatten().cumsum(0).view_as(chosen) - 1
        parent = stack["parent"][:, :size]
        linked = chosen & (parent >= 0) & chosen.gather(1, parent.clamp(min=0))
        parent, later = parent.clamp(min=0), stack["later"][:, :size]
        rank = later.gather(1, (parent + 1).clamp(max=size - 1)) - later  # From the first child's.
        edge_index = torch.stack([node[linked], node.gather(1, parent)[linked]])
        return torch.zeros_like(x).index_put((chosen,), cell(x[chosen], edge_index, rank[linked]))


class SequenceDecoder(TreeDecoder):
    """A baseline for :class:`TreeDecoder` that reads the previous symbol, but no parent or sibling.

    It still generates only complete trees. The arguments are those of :class:`Decoder`.
    """

    def __init__(self, channels: int, arities: Sequence[int], *, dropout: float = 0.0) -> None:
        super().__init__(channels, arities, parent=False, sibling=False, dropout=dropout)


def _pick(table: Tensor, places: Tensor) -> Tensor:
    """``[B, n, d]`` at ``[B, T]`` -> ``[B, T, d]``, with zeros at -1."""
    picked = table.gather(1, places.clamp(min=0).unsqueeze(2).expand(-1, -1, table.size(2)))
    return picked * (places >= 0).unsqueeze(2)
