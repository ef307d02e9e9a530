"""Every writer of a folder fails at each of its writes in turn."""

import errno
import itertools
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import gtree
from gtree.graph import from_heads
from gtree.support.folders import claimed, current, replacing_files

GRAPHS = [from_heads([-1], [str(n % 2)]).update({"label": str(n % 2)}) for n in range(12)]
TINY = {"word_size": 2, "epochs": 1, "progress": False, "overwrite": True, "cpu": True}
WRITES = [(os, name) for name in ("mkdir", "link", "rename", "replace", "unlink", "rmdir", "fsync")]
WRITES += [(Path, "write_bytes"), (Path, "write_text")]


def train(out, size):
    return gtree.train(
        "classify", GRAPHS, dev=GRAPHS[:2], out=out, hidden=size, layer="bag", **TINY
    )


def size_of_model(out):
    model = gtree.load(out)
    if "history" in model.record:
        last = json.loads((current(out) / "log.jsonl").read_text().splitlines()[-1])
        assert last == {"best_epoch": 1, **model.record["metrics"]}
    assert model.record["finished"]
    return model.encoder.config.hidden


def export(out, size, models={}):  # noqa: B006
    if size not in models:
        models[size] = train(None, size)
    gtree.export(models[size], out, overwrite=True)


def shard(out, size):
    gtree.write_shards(GRAPHS[size : 2 * size], out, shard_size=2, overwrite=True)


def compare(out, size):
    gtree.compare(GRAPHS, out=out, hidden=size, models=["bag"], seeds=1, **TINY)


def size_of_comparison(out):
    size = json.loads((current(out) / "report.json").read_text())["settings"]["hidden"]
    assert (current(out) / "report.html").read_text() == str(size)
    return size


WRITERS = {
    "training": (train, size_of_model),
    "export": (export, size_of_model),
    "shards": (shard, lambda out: len(list(gtree.Shards(out)))),
    "comparison": (compare, size_of_comparison),
}


@pytest.fixture
def before_each_write(monkeypatch):
    """Calls ``hooks[0]``, if there is one."""
    hooks = []

    def hooked(function):
        def write(*arguments, **options):
            if hooks:
                hook = hooks.pop()
                hook()
                hooks.append(hook)
            return function(*arguments, **options)

        return write

    monkeypatch.setattr(os, "fsync", lambda _: None)  # It is slow.
    monkeypatch.setattr(
        "gtree.training.comparison.run.report",
        lambda results, _: str(results["settings"]["hidden"]),
    )
    for owner, name in WRITES:
        monkeypatch.setattr(owner, name, hooked(getattr(owner, name)))
    return hooks


@pytest.fixture(params=WRITERS)
def writer(request, tmp_path, before_each_write):
    """A function that writes, one that reads, and a folder of the size 2 with a user's file."""
    write, read = WRITERS[request.param]
    write(tmp_path / "old", 2)
    (tmp_path / "old" / ".mine").write_text("Mine")
    return write, read, tmp_path / "old"


def test_a_kill_at_any_write_leaves_a_whole_folder(writer, before_each_write, tmp_path):
    (write, read, out), copies = writer, []
    before_each_write.append(
        lambda: copies.append(shutil.copytree(out, tmp_path / str(len(copies))))
    )
    write(out, 3)
    before_each_write.clear()
    sizes = list(map(read, copies))
    assert (sizes[0], sizes[-1], sizes) == (2, 3, sorted(sizes))
    for copy in copies:
        with claimed(copy):
            pass
        assert [file.read_text() for file in copy.glob(".*")] == ["Mine"]
    assert list(map(read, copies)) >= sizes
    assert sorted(os.listdir(copies[-1])) == sorted(os.listdir(out))


@pytest.mark.parametrize("name", ["training", "shards"])
def test_a_full_disk_at_any_write_leaves_a_whole_folder(name, before_each_write, tmp_path):
    (write, read), sizes = WRITERS[name], []
    write(tmp_path / "old", 2)
    for last in itertools.count():
        out, writes = shutil.copytree(tmp_path / "old", tmp_path / str(last)), itertools.count()

        def fail(writes=writes, last=last):
            if next(writes) == last:
                raise OSError(errno.ENOSPC, "No space left on device")

        before_each_write.append(fail)
        with suppress(OSError):
            write(out, 3)
        has_failed = not before_each_write
        before_each_write.clear()
        sizes.append(read(out))
        if not has_failed:
            break
    assert (set(sizes), sizes[-1]) == ({2, 3}, 3)


def test_only_outdated_entries_are_deleted(tmp_path):
    for name in ("inner/old.txt", "stale.txt", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with claimed(tmp_path), replacing_files(tmp_path, lambda name: name == "stale.txt") as new:
        (new / "inner").mkdir()
        (new / "inner" / "new.txt").touch()
    names = {entry.relative_to(tmp_path).as_posix() for entry in tmp_path.rglob("*")}
    assert names == {"inner", "inner/new.txt", "notes.txt"}
