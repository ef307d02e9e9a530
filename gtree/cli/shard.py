"""``gtree shard``"""

from pathlib import Path
from typing import Annotated

import typer

from gtree.cli.common import (
    DEFAULT_PIPELINE,
    Encoding,
    LabelColumn,
    PairColumn,
    Pipeline,
    TextColumn,
    columns_for,
)


def shard(
    task: Annotated[str, typer.Argument(help="The task that the examples are for.")],
    file: Annotated[Path, typer.Argument(help="A data file or folder, as for 'gtree train'.")],
    out: Annotated[Path, typer.Option(help="The folder for the shards.")],
    pipeline: Pipeline = DEFAULT_PIPELINE,
    processes: Annotated[int, typer.Option(min=1, help="How many processes parse.")] = 1,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace shards in --out.")
    ] = False,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Parse a large corpus once, into files (shards) that 'gtree train' streams from disk."""
    from gtree.io.folders import files_of
    from gtree.io.shards import write_shards
    from gtree.support.files import File
    from gtree.support.progress import printable, track
    from gtree.tasks import task_named
    from gtree.training.data import lasting_name, stream_files

    source = File(file, encoding, columns_for(None, text_column, pair_column, label_column))
    graphs = stream_files(task_named(task), files_of(source, "train"), pipeline, processes)
    examples = track(graphs, "Writing shards", None)
    info = {"pipeline": lasting_name(pipeline)}
    shards = write_shards(examples, out, info=info, overwrite=overwrite)
    print(printable(f"{len(shards):,} examples in {out}"))
