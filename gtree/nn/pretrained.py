"""Node features from a Hugging Face encoder."""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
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
    """Gives each word the mean of its subword pieces' states; phrase nodes get zeros.

    A piece's state is the normalised mean of the last four layers. A text that is too long for the
    model is read in overlapping windows, so that each piece has a quarter of one on either side.

    Args:
        name: A model on the Hugging Face hub, or its folder. It needs safetensors weights.
        freeze: Keep its weights, and run it without dropout.
        weights: Read the weights too. Without them it is ready for ``load_state_dict``.
        layers: Keep only so many of its first layers, which saves time in proportion.
    """

    def __init__(
        self, name: str, *, freeze: bool = True, weights: bool = True, layers: int | None = None
    ) -> None:
        super().__init__()
        self.tokenizer, self.model = _load(name, weights, layers)
        self.freeze, self.out_channels = freeze, self.model.config.hidden_size
        self.model.float().requires_grad_(not freeze)

        probe = self.tokenizer(["a"], is_split_into_words=True)
        own = [place for place, word in enumerate(probe.word_ids()) if word is not None]
        self._before, self._after = probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]
        self._unknown = self.tokenizer.unk_token_id or 0
        # Some models reserve two positions.
        positions = getattr(self.model.config, "max_position_embeddings", _LONGEST + 2) - 2
        longest = min(self.tokenizer.model_max_length, positions if positions > 0 else _LONGEST)
        self.window = min(longest, _LONGEST) - len(self._before) - len(self._after)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.train(mode and not self.freeze)
        return self

    def describe(self, folder: str | os.PathLike[str]) -> None:
        """Write the tokenizer and the configuration: all but the weights."""
        self.tokenizer.save_pretrained(folder)
        self.model.config.save_pretrained(folder)

    @cached_property
    def fingerprint(self) -> str:
        """Of a frozen model's weights and windows, for naming caches."""
        digest = hashlib.sha256(ascii([self.window, self._before, self._after]).encode())
        for name, weight in self.model.named_parameters():
            if "pooler" not in name:  # It is never read, and often starts at random.
                digest.update(weight.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def encode(self, data: Data) -> Data:
        """A PyG transform, to apply last: adds the three arguments of a call."""
        sides = data.side.tolist() if "side" in data else [0] * data.num_nodes
        tokens = [node for node, word in enumerate(data.words) if word]
        ids, counts, sizes = [], [0] * data.num_nodes, []
        for _, members in groupby(tokens, sides.__getitem__):
            nodes = list(members)
            words = [data.words[node].encode(errors="replace").decode() for node in nodes]
            found = self.tokenizer(
                words, is_split_into_words=True, add_special_tokens=False, verbose=False
            )
            pieces: list[list[int]] = [[] for _ in nodes]
            for piece, word in zip(found["input_ids"], found.word_ids(), strict=True):
                pieces[word].append(piece)
            for node, own in zip(nodes, pieces, strict=True):
                ids += own or [self._unknown]  # Tokenizers drop some invisible characters.
                counts[node] = len(own) or 1
            sizes.append(sum(counts[node] for node in nodes))
        made = {"piece_id": ids, "piece_count": counts, "text_size": sizes}
        return data.update({key: torch.tensor(v, dtype=torch.long) for key, v in made.items()})

    def forward(self, piece_id: Tensor, piece_count: Tensor, text_size: Tensor) -> Tensor:
        """Pieces ``[P]``, and how many each node ``[N]`` and text has -> ``[N, out_channels]``."""
        windows = sorted(self._windows(text_size.tolist()), key=lambda window: -len(window.seen))
        states, done = {}, 0
        while done < len(windows):
            some = windows[done : done + max(1, _PIECES_AT_ONCE // len(windows[done].seen))]
            for (seen, kept), row in zip(some, self._read(piece_id, some), strict=True):
                first = len(self._before) + kept.start - seen.start
                states[kept.start] = row[first : first + len(kept)]
            done += len(some)
        none = torch.zeros(0, self.out_channels, device=piece_id.device)
        pieces = torch.cat([none, *(states[start] for start in sorted(states))])
        node = torch.repeat_interleave(piece_count, output_size=len(pieces))
        return scatter(pieces, node, 0, len(piece_count), "mean")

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
        found = reader(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True)
        return layer_norm(
            torch.stack(found.hidden_states[1:][-_LAYERS:]).mean(0), [self.out_channels]
        )


def _load(name: str, weights: bool, layers: int | None) -> tuple[Any, Any]:
    from safetensors import SafetensorError

    try:
        from transformers import AutoConfig, AutoModel, AutoTokenizer, logging
    except ImportError:
        raise MissingPackageError(
            "A pretrained encoder needs transformers. Get it with: pip install transformers"
        ) from None
    safe: dict[str, Any] = {"trust_remote_code": False}
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It would warn of each head that goes unused.
    try:
        config = AutoConfig.from_pretrained(name, **safe)
        if layers is not None:
            if not 1 <= layers <= config.num_hidden_layers:
                raise ValueError(f"it has {config.num_hidden_layers} layers, not {layers}.")
            config.num_hidden_layers = layers
        tokenizer = AutoTokenizer.from_pretrained(
            name, add_prefix_space=True, split_special_tokens=True, **safe
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer's files are missing.")
        if weights:
            safe |= {"use_safetensors": True, "output_loading_info": True}
            model, info = AutoModel.from_pretrained(name, config=config, **safe)
            if missing := [key for key in info["missing_keys"] if "pooler" not in key]:
                raise ValueError(f"it has no weights for {min(missing)}.")
        else:
            model = AutoModel.from_config(config, **safe)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ValueError(f"The encoder '{name}' cannot be loaded: {cause}") from None
    finally:
        logging.set_verbosity(verbosity)
    return tokenizer, model
