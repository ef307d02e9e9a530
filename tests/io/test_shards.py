import json
import multiprocessing
import os
import pickle
from pathlib import Path

import pytest
from torch_geometric.loader import DataLoader

import gtree
from gtree import Shards, write_shards
from tests.graphs import assert_identical


@pytest.fixture(scope="module")
def trees(samples):
    return list(gtree.read_brackets(samples / "phrases.txt"))


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def edit_index(folder, **changes):
    index = folder / "shards.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | changes))


def test_graphs_come_back_whole_by_any_way(trees, tmp_path):
    shards = write_shards(iter(trees), tmp_path / "a" / "b", shard_size=4, info={"note": 1})
    assert (repr(shards), shards.info) == ("Shards(6 graphs in 2 files)", {"note": 1})
    assert_identical(shards, trees)
    assert_identical(shards.take([5, 0, 5, 3]), [trees[i] for i in (5, 0, 5, 3)])
    assert_identical([shards[4], shards[-6], *shards[9:]], [trees[4], trees[0]])
    assert_identical(DataLoader(pickle.loads(pickle.dumps(shards)), 4), DataLoader(trees, 4))


def test_version_1_still_opens(trees):
    stored = Shards(Path(__file__).parent / "stored" / "shards-v1")
    assert_identical([data.update({"wrapped": False}) for data in stored], trees)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_build_is_refused_and_then_completed(trees, tmp_path):
    def dying():
        yield from trees[:5]
        os._exit(9)

    folder, fork = tmp_path / "shards", multiprocessing.get_context("fork")
    build = fork.Process(target=write_shards, args=(dying(), folder), kwargs={"shard_size": 2})
    build.start()
    build.join(60)
    kept, torn = folder.glob("shard-*")
    torn.write_bytes(torn.read_bytes()[:100])
    (folder / f".{kept.name}.{'0' * 32}.part").touch()
    with pytest.raises(ValueError, match="incomplete"):
        Shards(folder)
    before = kept.stat().st_ino, kept.stat().st_mtime_ns
    write_shards(trees, folder, shard_size=2)
    assert (kept.stat().st_ino, kept.stat().st_mtime_ns) == before
    assert files(folder) == files(write_shards(trees, tmp_path / "unbroken", shard_size=2).folder)


def test_shards_are_replaced_only_if_asked_and_only_by_a_whole_build(trees, tmp_path):
    write_shards(trees, tmp_path)
    with pytest.raises(ValueError, match="already holds shards"):
        write_shards(trees, tmp_path)
    with pytest.raises(ValueError, match="Graph 3"):
        write_shards([*trees[:2], "text"], tmp_path, shard_size=1, overwrite=True)
    assert_identical(Shards(tmp_path), trees)
    assert_identical(write_shards(Shards(tmp_path)[:2], tmp_path, overwrite=True), trees[:2])
    assert len(files(tmp_path)) == 2


def test_a_folder_with_other_files_is_left_alone(trees, tmp_path, write):
    write("notes.txt", "mine")
    with pytest.raises(ValueError, match=r"holds notes\.txt"):
        write_shards(trees, tmp_path, overwrite=True)
    with pytest.raises(ValueError, match="holds no shards"):
        Shards(tmp_path)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda file: file.unlink(), "is missing or has changed"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1] + b"x"), "is missing or has changed"),
        (lambda file: (file.parent / "shards.json").write_text("["), "not as gtree wrote it"),
        (lambda file: edit_index(file.parent, columns={}), "does not describe"),
        (lambda file: edit_index(file.parent, shards=[{"file": "../x"}]), "not as gtree wrote it"),
        (lambda file: edit_index(file.parent, version=2), "Upgrade gtree"),
    ],
)
def test_damage_is_named(trees, tmp_path, harm, message):
    write_shards(trees, tmp_path)
    harm(next(tmp_path.glob("*.safetensors")))
    with pytest.raises(ValueError, match=message):
        list(Shards(tmp_path))
