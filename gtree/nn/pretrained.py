"""Node features from a Hugging Face encoder."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from textwrap import shorten
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import Data
from torch_geometric.utils import scatter

_LONGEST = 512
_LAYERS = 4
_PIECES_AT_ONCE = 2048


class MissingPackageError(ValueError):
    """transformers is not installed."""


class _Window(NamedTuple):
    seen: range
    kept: range


class PretrainedEncoder(torch.nn.Module):
    """Computes a vector for each word with a Hugging Face encoder, such as BERT.

    A word gets the mean of the states of its subword *pieces*, and a phrase node gets zeros. A
    piece's state is the normalised mean of the last four layers. A text that is too long for the
    model is read in overlapping windows, so that each piece has at least a quarter of a window of
    context on either side.

    Apply :meth:`encode` to each graph. Then call the module as
    ``encoder(batch.piece_id, batch.piece_count, batch.text_size)``.

    Args:
        name: A model on the Hugging Face hub, or its folder. It needs safetensors weights. Of an
            encoder-decoder model, such as T5, only the encoder is run, and only that must be there.
        freeze: Do not train the model's weights, and run it without dropout.
        weights: Load the pretrained weights. With ``False`` only the tokenizer and the
            configuration are read, and you supply the weights by ``load_state_dict``.
        layers: Keep only this many of the model's first layers, which saves time in proportion.
    """

    def __init__(
        self, name: str, *, freeze: bool = True, weights: bool = True, layers: int | None = None
    ) -> None:
        super().__init__()
        self.tokenizer, self.model = _load(name, weights, layers)
        with _explain_failure(name, "is not a text encoder"):
            self.freeze, self.out_channels = freeze, self.model.config.hidden_size
            self._before, self._after = self._special_pieces()
        self.model.float().requires_grad_(not freeze)

        self._unknown = self.tokenizer.unk_token_id or 0
        # Some models reserve two positions.
        positions = getattr(self.model.config, "max_position_embeddings", _LONGEST + 2) - 2
        longest = min(self.tokenizer.model_max_length, positions if positions > 0 else _LONGEST)
        self.window = min(longest, _LONGEST) - len(self._before) - len(self._after)
        if weights:
            self._try_out(name)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.train(mode and not self.freeze)
        return self

    def describe(self, folder: str | os.PathLike[str]) -> None:
        """Save the tokenizer and the model's configuration in a folder, without the weights."""
        self.tokenizer.save_pretrained(folder)
        self.model.config.save_pretrained(folder)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of a frozen model's weights and window size, for naming caches of its output."""
        digest = hashlib.sha256(ascii([self.window, self._before, self._after]).encode())
        for name, weight in self.model.named_parameters():
            if "pooler" not in name:  # It is never read, and often starts at random.
                digest.update(weight.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def encode(self, data: Data) -> Data:
        """Split a graph's words into pieces, and add the three arguments of :meth:`forward` to it.

        Use this as a PyG transform, after all those that add or remove nodes.
        """
        sides = data.side.tolist() if "side" in data else [0] * data.num_nodes
        tokens = [node for node, word in enumerate(data.words) if word]
        ids, counts, sizes = [], [0] * data.num_nodes, []
        for _, members in groupby(tokens, sides.__getitem__):
            nodes = list(members)
            words = [data.words[node].encode(errors="replace").decode() for node in nodes]
            for node, pieces in zip(nodes, self._pieces(words), strict=True):
                ids += pieces or [self._unknown]  # Tokenizers drop some invisible characters.
                counts[node] = len(pieces) or 1
            sizes.append(sum(counts[node] for node in nodes))
        added = {"piece_id": ids, "piece_count": counts, "text_size": sizes}
        return data.update({key: torch.tensor(v, dtype=torch.long) for key, v in added.items()})

    def forward(self, piece_id: Tensor, piece_count: Tensor, text_size: Tensor) -> Tensor:
        """Return ``[N, out_channels]``, a vector for each node. :meth:`encode` makes the arguments.

        Args:
            piece_id: The ids of the pieces of all texts, end to end.
            piece_count: ``[N]``, the number of pieces of each node.
            text_size: The number of pieces of each text.
        """
        windows = sorted(self._windows(text_size.tolist()), key=lambda window: -len(window.seen))
        states, done = {}, 0
        while done < len(windows):
            group = windows[done : done + max(1, _PIECES_AT_ONCE // len(windows[done].seen))]
            for (seen, kept), row in zip(group, self._read(piece_id, group), strict=True):
                first = len(self._before) + kept.start - seen.start
                states[kept.start] = row[first : first + len(kept)]
            done += len(group)
        none = torch.zeros(0, self.out_channels, device=piece_id.device)
        pieces = torch.cat([none, *(states[start] for start in sorted(states))])
        node = torch.repeat_interleave(piece_count, output_size=len(pieces))
        return scatter(pieces, node, 0, len(piece_count), "mean")

    def _pieces(self, words: list[str]) -> list[list[int]]:
        plain = {"add_special_tokens": False, "verbose": False}
        if not self.tokenizer.is_fast:  # It cannot say which word a piece is from.
            return [self.tokenizer(f" {word}", **plain)["input_ids"] for word in words]
        encoding = self.tokenizer(words, is_split_into_words=True, **plain)
        pieces: list[list[int]] = [[] for _ in words]
        for piece, word in zip(encoding["input_ids"], encoding.word_ids(), strict=True):
            pieces[word].append(piece)
        return pieces

    def _special_pieces(self) -> tuple[list[int], list[int]]:
        """The ids that the tokenizer puts before a text, and those that it puts after."""
        probe = self.tokenizer(["a"], is_split_into_words=True, return_special_tokens_mask=True)
        text = [place for place, special in enumerate(probe["special_tokens_mask"]) if not special]
        return probe["input_ids"][: text[0]], probe["input_ids"][text[-1] + 1 :]

    @torch.no_grad()
    def _try_out(self, name: str) -> None:
        """Run a few pieces, so that an unsuitable model fails now and not at a batch or a save."""
        with (
            _explain_failure(name, "cannot turn pieces of text into states"),
            torch.random.fork_rng([]),
        ):
            self.eval()
            span = range(min(self.window, 16))
            states = self._read(torch.full((len(span),), self._unknown), [_Window(span, span)])
            if states.size(1) < len(span):
                raise ValueError(f"it gives {states.size(1)} states for {len(span)} pieces.")
            type(self.model.config).from_dict(self.model.config.to_dict())

    def _windows(self, sizes: list[int]) -> Iterator[_Window]:
        first, margin = 0, self.window // 4
        for size in sizes:
            end, step = first + size, size if size <= self.window else self.window - 2 * margin
            for kept in range(first, end, step):
                start = max(min(kept - margin, end - self.window), first)
                seen = range(start, min(start + self.window, end))
                yield _Window(seen, range(kept, min(kept + step, end)))
            first = end

    def _read(self, piece_id: Tensor, windows: list[_Window]) -> Tensor:
        before, after = piece_id.new_tensor(self._before), piece_id.new_tensor(self._after)
        rows = [torch.cat([before, piece_id[seen.start : seen.stop], after]) for seen, _ in windows]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1)
        mask = ids >= 0
        ids = ids.masked_fill(~mask, self.tokenizer.pad_token_id or 0)
        reader = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        output = reader(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True)
        return layer_norm(
            torch.stack(output.hidden_states[1:][-_LAYERS:]).mean(0), [self.out_channels]
        )


def _load(name: str, weights: bool, layers: int | None) -> tuple[Any, Any]:
    try:
        import transformers
        from transformers import AutoConfig, AutoModel, AutoTokenizer
    except ImportError:
        raise MissingPackageError(
            "A pretrained encoder needs transformers. Get it with: pip install transformers"
        ) from None
    safe: dict[str, Any] = {"trust_remote_code": False}
    with _explain_failure(name, "cannot be loaded"):
        # A configuration may name an implementation of attention that is code on the hub.
        config = AutoConfig.from_pretrained(name, attn_implementation=None, **safe)
        if layers is not None:
            _keep_layers(config, layers)
        tokenizer = AutoTokenizer.from_pretrained(
            name, add_prefix_space=True, split_special_tokens=True, **safe
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer's files are missing.")
        # AutoModel would give such an encoder a decoder, for which there are no weights.
        encoder_only = [
            each for each in config.architectures or () if each.endswith("T5EncoderModel")
        ]
        kind: Any = getattr(transformers, encoder_only[0]) if encoder_only else AutoModel
        if not weights:
            return tokenizer, kind(config) if encoder_only else kind.from_config(config, **safe)
        safe |= {"use_safetensors": True, "output_loading_info": True}
        if hasattr(transformers.PreTrainedModel, "use_kernels"):
            safe["use_kernels"] = False  # On a GPU, it would fetch kernel code from the hub.
        model, info = kind.from_pretrained(name, config=config, **safe)
        if missing := [key for key in info["missing_keys"] if "pooler" not in key]:
            raise ValueError(f"it has no weights for {min(missing)}.")
        return tokenizer, model


def _keep_layers(config: Any, layers: int) -> None:
    """Also in each list with an entry for each layer, such as ModernBERT's ``layer_types``."""
    total = config.num_hidden_layers
    if not 1 <= layers <= total:
        raise ValueError(f"it has {total} layers, not {layers}.")
    for key, value in list(vars(config).items()):
        is_by_layer = re.search("layer|attention|attn|head|intermediate", key)
        if is_by_layer and isinstance(value, list | tuple) and len(value) == total:
            setattr(config, key, value[:layers])
    if layers < total:
        config.num_hidden_layers = layers


@contextmanager
def _explain_failure(name: str, fault: str) -> Iterator[None]:
    """Makes one message of an error in transformers, whose models raise all kinds."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It would warn of each head that goes unused.
    try:
        yield
    except Exception as error:
        cause = shorten(str(error), 300, placeholder=" ...") or type(error).__name__
        raise ValueError(f"The encoder '{name}' {fault}: {cause}") from None
    finally:
        logging.set_verbosity(verbosity)
