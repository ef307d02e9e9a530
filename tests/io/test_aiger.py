import gzip
from itertools import product

import pytest
import torch

import gtree
from gtree.datasets import EPFL
from gtree.io import InputError
from gtree.io.circuits.aiger import read_circuit
from gtree.io.circuits.meetings import meetings
from gtree.io.folders import files_of
from gtree.io.formats import Reading, read_examples, read_inputs

XOR = "aag 5 2 0 1 3\n2\n4\n10\n6 4 2\n8 5 3\n10 9 7\ni0 a\nc\nA comment\n"
BINARY_XOR = b"aig 5 2 0 1 3\n10\n\x02\x02\x03\x02\x01\x02i0 a\n"


def shares(data, key):
    return [float(x) for x, word in zip(data[key], data.words, strict=True) if word == "and"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.aag", XOR),
        ("a.aig", BINARY_XOR),
        ("a.aig.gz", gzip.compress(BINARY_XOR, mtime=0)),
        ("a.AAG", "\ufeff" + XOR.replace("\n", " \r\n\r\n")),
        ("a.aag", "aag 5 2 0 0 3 1\n2\n4\n10\n10 9 7\n6 4 2\n8 5 3\n"),
    ],
    ids=["ascii", "binary", "packed", "windows", "unsorted"],
)
def test_xor(write, name, content):
    data = gtree.read_aiger(write(name, content), labelled=True)
    assert " ".join(data.words) == "input not input not and not and not and output"
    assert data.edge_index[:, -3:].tolist() == [[7, 5, 8], [8, 8, 9]]
    assert shares(data, "node_y") == pytest.approx([0.25, 0.25, 0.5], abs=0.015)
    assert shares(data, "node_baseline") == [0.25, 0.25, 0.5625]
    assert int((data.node_y == -100).sum()) == 7


def test_long_differences_latches_and_constants(write):
    data = gtree.read_aiger(write("a.aig", b"aig 101 99 1 1 1\n202 0\n203\n\xc8\x01\x01"))
    assert data.words[:3] == ["false", "not", "input"]
    assert data.words[-5:] == ["latch", "and", "not", "output", "output"]
    assert data.edge_index[0, data.edge_index[1] == data.words.index("and")].tolist() == [2, 1]


def test_the_simulation_agrees_with_the_truth_table(samples):
    adder = read_circuit(samples / "adder.aag")
    ones = dict.fromkeys(adder.gates, 0)
    for bits in product((0, 1), repeat=7):
        value = dict(zip(adder.sources, bits, strict=True))
        for gate, (a, b) in adder.gates.items():
            value[gate] = (value[a // 2] ^ a % 2) & (value[b // 2] ^ b % 2)
            ones[gate] += value[gate]
        total = sum((value[out // 2] ^ out % 2) << i for i, out in enumerate(adder.outputs))
        assert total == bits[6] + sum((bits[i] + bits[i + 3]) << i for i in range(3))
    assert adder.simulated() == pytest.approx([n / 128 for n in ones.values()], abs=0.015)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("module top;\n", ":1: an AIGER file starts with"),
        ("aig 9999999999 9999999999 0 0 0\n", ":1: a circuit has from 1 to"),
        (XOR.replace("8 5 3", "8 5 x"), ":6: expected a gate"),
        (XOR.replace("8 5 3", "8 5 12"), ":6: no input, latch or gate defines the literal 12"),
        (XOR.replace("8 5 3", "6 5 3"), ":6: the literal 6 is defined twice"),
        (XOR.replace("8 5 3", "8 5 10"), ":7: the gates form a cycle: 8 -> 10 -> 8"),
        (XOR.replace("1 3\n", "1 2\n"), ":7: the header announces no more gates"),
        (XOR[: XOR.index("10 9")], ":6: the file ends here"),
        (BINARY_XOR[:20], "cut short"),
    ],
)
def test_faults(write, content, message):
    with pytest.raises(InputError, match=message):
        gtree.read_aiger(write("a.aag", content))


def test_folders_of_splits_and_of_classes(tmp_path):
    for name in ("splits/train", "splits/test", "classes/odd", "classes/even"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.aag").write_text(XOR)
    (file,) = files_of(tmp_path / "splits", "train")
    assert "node_y" in next(read_examples(file, Reading("regress", "")))
    assert len(list(read_inputs(tmp_path / "splits" / "test", "regress", "", {}))) == 1
    graphs = read_examples(tmp_path / "classes", Reading("classify", ""))
    assert [(g.label, "node_y" in g) for g in graphs] == [("even", False), ("odd", False)]


def test_epfl_has_the_figures_of_its_card(real_data):
    cones = EPFL("dev")
    assert len(cones) == 300
    assert all(20 <= cone.words.count("and") <= 200 for cone in cones)
    y, baseline = (torch.cat([cone[key] for cone in cones]) for key in ("node_y", "node_baseline"))
    assert float((y - baseline)[y >= 0].abs().mean()) == pytest.approx(0.0180, abs=1e-4)


def test_paths_meet_only_where_two_gates_read_the_same_signal():
    xor = {3: (2, 5), 4: (3, 4), 5: (7, 9), 6: (10, 2 * 9)}
    counts = (3 * meetings(xor)).round()
    assert counts.sum(1).tolist() == [0, 0, 2, 0]
    assert counts[2].max() == 2  # Each input arrives through one gate, once inverted and once not.
    assert not meetings({5: (2, 4), 6: (6, 8), 7: (11, 13)}).any()
