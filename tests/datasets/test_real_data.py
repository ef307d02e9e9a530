"""The published files, against their known counts. These tests need GTREE_DATA."""

from collections import Counter

import pooch
import pytest

import gtree
from gtree.datasets import SICK, SST, UD, sick, sst, ud

FILES = [*sst.FILES.values(), *sick.FILES.values()]
FILES += [file for files in ud.TREEBANKS.values() for file in files.values()]


def need(real_data, file):
    if not (real_data / file.path).is_file():
        pytest.skip(f"GTREE_DATA has no {file.path}")
    return real_data / file.path


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.path)
def test_checksums(real_data, file):
    assert pooch.file_hash(str(need(real_data, file))) == file.sha256


@pytest.mark.parametrize(
    ("split", "roots", "tokens", "nodes"),
    [
        ("train", [1092, 2218, 1624, 2322, 1288], 163_563, 318_582),
        ("test", [279, 633, 389, 510, 399], 42_405, 82_600),
    ],
)
def test_sst(real_data, split, roots, tokens, nodes):
    need(real_data, sst.FILES[split])
    graphs = list(SST(split))
    assert Counter(int(data.y) for data in graphs) == dict(enumerate(roots))
    assert sum(bool(word) for data in graphs for word in data.words) == tokens
    assert sum(data.num_nodes for data in graphs) == nodes


def test_binary_sst(real_data):
    need(real_data, sst.FILES["dev"])
    assert len(SST("dev", binary=True)) == 872


def test_sick(real_data, nlp):
    need(real_data, sick.FILES["dev"])
    assert Counter(int(pair.entailment) for pair in SICK("dev")) == {0: 282, 1: 144, 2: 74}


@pytest.mark.parametrize(
    ("treebank", "split", "sentences", "words"),
    [
        ("English-EWT", "dev", 2001, 25_147),
        ("English-PUD", "test", 1000, 21_180),
        ("Chinese-GSDSimp", "dev", 500, 12_663),
    ],
)
def test_ud_reads_and_writes_back_byte_for_byte(
    real_data, tmp_path, treebank, split, sentences, words
):
    original = need(real_data, ud.TREEBANKS[treebank][split])
    graphs = UD(split, treebank=treebank)
    assert (len(graphs), sum(data.num_nodes for data in graphs)) == (sentences, words)
    gtree.write_conllu(graphs, tmp_path / "copy.conllu")
    assert (tmp_path / "copy.conllu").read_bytes() == original.read_bytes()


def test_enhanced_ewt_keeps_one_root_for_each_sentence(real_data):
    need(real_data, ud.TREEBANKS["English-EWT"]["dev"])
    for _ in range(2):  # The second time, it is cached.
        with pytest.warns(UserWarning, match="247 enhanced arcs"):
            graphs = UD("dev", enhanced=True)
    assert all(data.root_mask.sum() == 1 for data in graphs)
    assert sum(data.num_nodes for data in graphs) == 25_147 + 4
