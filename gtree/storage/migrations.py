"""All that gtree knows of its older formats. The rest of the code reads only today's.

Model folders (``gtree-model``):

1. The first. ``encoder`` lacks the entries that came later, and few files have checksums.
2. Adds features, transforms and users' layers, and later a checksum of every file.
3. Stores more settings of the encoder, and the schema by which it reads graphs. A tree encoder's
   first parts move into its ``input``.

A checkpoint (``gtree-checkpoint`` 1) lists weights and optimiser states in the order of
``model.parameters()``, without names. Renaming a weight leaves it valid, but reordering does not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.node_features import AUTOMATIC
from gtree.io.graphs.inference import VERSION_2_RULES
from gtree.io.graphs.schema import RELATION, Schema, with_features
from gtree.tasks import Bracketer, Parser, Task, TreeEncoder
from gtree.tasks.spans.encoder import SpanEncoder

MODEL_VERSION = 3

_ENCODER_DEFAULTS = {"layer": "child-sum", "input_dropout": 0.0, "rank": 0}
"""What an entry that is missing from ``encoder`` meant, where today's default differs."""

_INTO_THE_INPUT = {"words": "words", "pretrained": "pretrained", "features": "features"}
_INTO_THE_INPUT |= {"below": "lstms.0"}
"""The parts of a tree encoder up to version 2, and their names within its ``input``."""

_SPLITTERS = "word_splitter", "sentence_ends"
"""Up to version 2, a dependency parser had only its table and its rule in place of these models."""


def upgrade_description(description: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a ``model.json`` in today's form. Its checksums are for the old one."""
    if description["version"] < 2:  # Every task and layer was gtree's own.
        origins = dict.fromkeys(("own_task", "registered_layer", "gtree_layer"), False)
        description = origins | description
    if description["version"] < 3 and "word_size" in description["encoder"]:
        description = description | {"encoder": _ENCODER_DEFAULTS | description["encoder"]}
        description["encoder"]["graph_schema"] = _schema_of_version_2(description)
        if "spans" in description["encoder"]:  # The readout saw only the pruned tree.
            description["encoder"].setdefault("whole_sentence", False)
    if description["task"] == "depend" and "word_splitter_sha256" not in description:
        description = description | {"head": description["head"] | dict.fromkeys(_SPLITTERS)}
    return description


@contextmanager
def reading_version(version: int, model: Task) -> Iterator[None]:
    """A context in which ``model.load_state_dict`` takes the weights of this format version."""

    def rename(_: Task, weights: dict[str, Any], *__: Any) -> None:
        has_moved = version < 3 and isinstance(model.encoder, TreeEncoder)
        for old, new in _INTO_THE_INPUT.items() if has_moved else ():
            for name in [name for name in weights if name.startswith(f"encoder.{old}.")]:
                weights[name.replace(f".{old}.", f".input.{new}.", 1)] = weights.pop(name)

    with model.register_load_state_dict_pre_hook(rename):
        yield


def _schema_of_version_2(description: dict[str, Any]) -> dict[str, Any]:
    """Such a model stored its features, but not which fields gave its words and relations."""
    config, record = description["encoder"], description.get("training", {})
    features, words = config.get("node_features", ()), config.get("reads_words", True)
    schema = with_features(Schema(ignored=["y", "name"]), features, words=words)
    target = record.get("settings", {}).get("label_column") if description["task"] == "tag" else ""
    schema = replace(schema, symbols=[name for name in schema.symbols if name != target])
    if config.get("notation") is None and not record.get("sources", {}).get("train"):
        # from_networkx read no other symbol, and ranked siblings as their edges were added.
        edges = [field for field in schema.edges if field.role != RELATION]
        schema = replace(schema, symbols=["word"], edges=edges, rank_field="rank_as_added")
    return schema.to_dict()


def repeats_key_of_version_2(data: Data) -> int:
    """What runs without a schema took for repeats when they held out data: mostly, equal words."""
    if "words" in data and "wordless" not in data:
        parts = [[word.casefold() for word in data.words if word]]
        keys = ["edge_index", "x", "edge_attr"] if "notation" in data else []
    else:
        parts = [data.get("tags"), data.get("relations")]
        keys = sorted(set(data.keys()) - {"y", "node_y"})
    parts += [data[key].tolist() for key in keys if isinstance(data.get(key), Tensor)]
    return hash(ascii(parts))


def upgrade_checkpoint(values: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's JSON values in today's form."""
    return {"all_steps": 0} | values  # Runs that did not count their steps had no warm-up.


def head_to_digest(model: Task) -> dict[str, Any]:
    """Return the head as checkpoints have always hashed it, to recognise their run's data."""
    is_parser = isinstance(model, Parser | Bracketer)
    last = [key for key in ("kappa", "max_words") if is_parser and key in model.head]
    later = "untrained", "scale", "floor", "verbatim_labels", *_SPLITTERS
    head = {key: value for key, value in model.head.items() if key not in (*later, *last)}
    return head | {key: model.head[key] for key in last}


def is_stratified(record: dict[str, Any]) -> bool:
    """Whether a run or a comparison held out a share of each label. Early ones drew at random."""
    return record.get("stratified", False)


def with_todays_digest(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Return the record of a run that is resumed, so that its data can be compared with ``new``'s.

    The digest of a slots run covers its targets, and runs from before ``rare_words`` was recorded
    made those by an earlier rule. They are recognised by where their data came from.
    """
    has_old_targets = old.get("task") == "slots" and "rare_words" not in old
    has_same_sources = old.get("sources", new["sources"]) == new["sources"]
    return old | {"data": new["data"]} if has_old_targets and has_same_sources else old


def settings_to_resume(
    record: dict[str, Any], kind: type[Task], given: dict[str, Any]
) -> dict[str, Any]:
    """Return the defaults that held when the run with this record began, where today's differ."""
    settings, defaults = record["settings"], dict[str, Any]()
    if not is_stratified(record) and "optimizer" in given:  # All optimisers had the task's rate.
        defaults["lr"] = kind.defaults.get("lr", settings["lr"])
    for name, value in _before_the_setting(kind).items():
        if settings.get(name, value) == value:
            defaults[name] = value
    return defaults | _selection_of_scores(settings, kind)


def settings_of_run(
    record: dict[str, Any], kind: type[Task], defaults: dict[str, Any]
) -> dict[str, Any]:
    """Return a run's settings, with what it did in place of each one that came later.

    ``defaults`` has today's default of every setting.
    """
    settings = record.get("settings", {})
    return defaults | _before_the_setting(kind) | settings | _selection_of_scores(settings, kind)


def _selection_of_scores(settings: dict[str, Any], kind: type[Task]) -> dict[str, Any]:
    """In runs that began with version 2, Pearson's r picked the best epoch by default."""
    is_older = settings.get("schema", VERSION_2_RULES) == VERSION_2_RULES
    is_usual = "scale" in kind.settings and settings.get("select") in (None, "pearson")
    return {"select": "pearson"} if is_older and is_usual else {}


def settings_of_report(report: dict[str, Any] | None) -> dict[str, Any]:
    """What a comparison of scores did by default, if its report does not name a ``select``."""
    if report is None or report.get("metric") != "pearson" or "select" in report["settings"]:
        return {}
    return {"select": "pearson", "scale": "linear"}


def _before_the_setting(kind: type[Task]) -> dict[str, Any]:
    """What runs did before a setting existed, where that is not its default."""
    before: dict[str, Any] = {}
    if issubclass(kind.encoder_type, TreeEncoder):
        before["ignore"] = list(AUTOMATIC)  # x and edge_attr were never read.
        before["schema"] = VERSION_2_RULES
    if issubclass(kind.encoder_type, SpanEncoder):
        before["whole_sentence"] = False
    if "scale" in kind.settings:
        before["scale"] = "linear"
    if "verbatim_labels" in kind.settings:
        before["verbatim_labels"] = True  # Lists and fractions were names of classes.
    if "extra_constants" in kind.settings:
        before["extra_constants"] = ""  # The solver knew only the constants of its data.
    return before
