"""Downloads, from a server on the loopback interface, and the cache of graphs."""

import hashlib
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch

from gtree.datasets import SICK, SST, UD, sick, sst, ud
from gtree.datasets.sources import RawFile, fetch
from tests.graphs import assert_same_graph


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(autouse=True)
def _empty_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("GTREE_DATA", raising=False)
    monkeypatch.setenv("GTREE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(tmp_path):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        http.url, http.requests = f"http://127.0.0.1:{http.server_port}", requests
        yield http
        http.shutdown()


def served(server, file, path):
    return replace(file, url=f"{server.url}/{path.name}", sha256=sha256(path))


def test_sst_is_downloaded_once_and_unpacked(server, tmp_path, samples, monkeypatch):
    with zipfile.ZipFile(tmp_path / "trees.zip", "w") as archive:
        for split in ("train", "dev"):
            archive.write(samples / "phrases.txt", f"trees/{split}.txt")
    for split in ("train", "dev"):
        file = served(server, sst.FILES[split], tmp_path / "trees.zip")
        monkeypatch.setitem(sst.FILES, split, replace(file, archive_sha256=file.sha256))
    assert [len(SST(split)) for split in ("train", "dev", "train")] == [6, 6, 6]
    assert server.requests == ["/trees.zip"]


def test_ud_is_downloaded(server, write, samples, monkeypatch):
    files = ud.TREEBANKS["English-EWT"]
    path = write("dev.conllu", (samples / "sentences.conllu").read_text())
    monkeypatch.setitem(files, "dev", served(server, files["dev"], path))
    assert UD("dev")[1].words == ["The", "tea", "was", "cold", "."]


def test_sick_is_downloaded_and_parsed(nlp, server, write, monkeypatch):
    header = "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\r\n"
    path = write("sick.txt", header + "1\tDogs  bark \tCats sleep\t2.5\tCONTRADICTION\r\n")
    monkeypatch.setitem(sick.FILES, "test", served(server, sick.FILES["test"], path))
    (pair,) = SICK("test")
    assert (pair.words, pair.y, pair.entailment) == (["Dogs", "bark", "Cats", "sleep"], 2.5, 2)


@pytest.mark.parametrize(("name", "cause"), [("there.txt", "SHA256"), ("absent.txt", "404")])
def test_a_failed_download_leaves_nothing_and_names_the_way_out(server, write, name, cause):
    cache = write("there.txt", "altered").parent / "cache"
    with pytest.raises(ValueError, match=f"{cause}.*GTREE_DATA"):
        fetch(RawFile("set/file.txt", "0" * 64, f"{server.url}/{name}"))
    assert not [path for path in cache.rglob("*") if path.is_file()]


@pytest.fixture
def local_sst(tmp_path, samples, monkeypatch):
    path = tmp_path / "data" / "sst" / "train.txt"
    path.parent.mkdir(parents=True)
    path.write_bytes((samples / "phrases.txt").read_bytes())
    monkeypatch.setenv("GTREE_DATA", str(tmp_path / "data"))
    return path


def test_gtree_data_is_read_and_never_written(local_sst):
    assert len(SST()) == 6
    assert list(local_sst.parents[1].rglob("*")) == [local_sst.parent, local_sst]


@pytest.mark.filterwarnings("error")
def test_the_cache_serves_until_the_raw_file_is_edited(local_sst, monkeypatch):
    fresh = SST()
    with monkeypatch.context() as patch:
        patch.delattr(SST, "read")
        for cached, data in zip(SST(), fresh, strict=True):
            assert_same_graph(cached, data)
            assert torch.equal(cached.y, data.y)
    local_sst.write_text("(3 (2 a) (3 b))")
    assert len(SST()) == 1


def test_a_damaged_cache_is_rebuilt(local_sst, tmp_path):
    SST()
    (cache,) = (tmp_path / "cache" / "graphs").iterdir()
    cache.write_bytes(cache.read_bytes()[:100])
    assert len(SST()) == 6


def test_binary_sst_drops_neutral_sentences_and_keeps_neutral_phrases(local_sst):
    binary = SST(binary=True)
    assert [int(data.y) for data in binary] == [1, 0, 1, 0, 1]
    assert binary[0].node_y.tolist() == [2, 2, 2, 1, 2, 1, 1]


def test_a_dependency_subtree_has_a_label_only_if_it_is_a_phrase(nlp, local_sst):
    local_sst.write_text("(4 (1 (0 The) (2 dog)) (3 (2 (2 chased) (1 the)) (2 cat)))")
    (data,) = SST(pipeline="en_core_web_sm")
    assert data.relations == ["det", "nsubj", "ROOT", "det", "dobj"]
    assert (data.y, data.node_y.tolist()) == (4, [0, 1, 4, 1, -100])
