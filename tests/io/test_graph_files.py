import gzip
import json

import networkx as nx
import pytest
from hypothesis import given

import gtree
from gtree.io.check import check
from gtree.support.files import InputError
from tests.graphs import edge_set, forests_and_dags


def circuit(**about):
    graph = nx.DiGraph(**about)
    graph.add_node("a", op="input", cost=0.5, colour="red")
    graph.add_node("b", op="not", cost=1.5, colour="blue")
    graph.add_node("c", op="and", cost=2.0, colour="red")
    graph.add_edge("a", "b", type="wire", weight=1.0)
    graph.add_edge("a", "c", type="bus", weight=2.0)
    graph.add_edge("b", "c", type="wire", weight=3.0)
    return graph


def as_record(graph, edges="edges"):
    data = nx.node_link_data(graph)  # The key for the edges depends on networkx's version.
    data[edges] = data.pop("edges" if "edges" in data else "links")
    return data


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("form", ["edges", "links", "graphml"])
def test_symbols_numbers_and_labels_on_graphs_nodes_and_edges(tmp_path, form):
    graph = circuit(label="small")
    if form == "graphml":
        nx.write_graphml(graph, path := tmp_path / "one.graphml")
    else:
        (path := tmp_path / "one.jsonl").write_text(lines(as_record(graph, form)))
    (data,) = gtree.read_graphs(path)
    assert (data.label, data.words) == ("small", ["input", "not", "and"])
    assert (data.colour, data.cost.flatten().tolist()) == (["red", "blue", "red"], [0.5, 1.5, 2])
    assert edge_set(data) == [(0, 1, 0), (0, 2, 0), (1, 2, 1)]
    assert data.edge_attr.flatten().tolist() == [1, 2, 3]
    assert [arc.relation for arc in gtree.graph.to_arcs(data)] == ["wire", "bus", "wire"]
    assert set(data.feature_names.split(",")) == {"cost", "colour", "edge_attr", "relations"}


@given(forests_and_dags())
def test_any_dag_comes_back_from_networkx(tmp_path, data):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(range(data.num_nodes))
    graph.add_edges_from((a, b, {"rank": rank}) for a, b, rank in edge_set(data))
    (path := tmp_path / "dag.jsonl").write_text(lines(as_record(graph)))
    (found,) = gtree.read_graphs(path)
    assert (found.num_nodes, edge_set(found)) == (data.num_nodes, edge_set(data))


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({}, [(1, 0, 0), (2, 0, 1)]),
        ({"direction": "parent_to_child"}, [(1, 0, 0), (2, 0, 1)]),
        ({"direction": "child_to_parent"}, [(0, 1, 0), (0, 2, 0)]),
    ],
)
def test_a_tree_that_points_down_is_turned_unless_it_states_otherwise(write, stated, expected):
    tree = nx.DiGraph([(0, 1), (0, 2)], **stated)
    (data,) = gtree.read_graphs(write("down.jsonl", lines(as_record(tree))))
    assert edge_set(data) == edge_set(gtree.from_networkx(tree)) == expected


def test_networkx_gives_what_its_file_gives(write):
    graph = circuit(label="small")
    graph.add_node("minus", op="minus", size=3)
    graph.add_edges_from([("c", "minus"), ("a", "minus")])
    (stored,) = gtree.read_graphs(write("one.jsonl", lines(as_record(graph))))
    direct = gtree.from_networkx(graph)
    assert (direct.words[-1], direct.ordered) == ("minus", False)
    for key in set(stored.keys()) - {"fields", "source"}:
        assert str(direct[key]) == str(stored[key]), key


def test_edges_without_a_rank_take_the_free_places(write):
    tree = nx.DiGraph([(0, 1, {"rank": 1}), (2, 1), (3, 1)])
    (data,) = gtree.read_graphs(write("a.jsonl", lines(as_record(tree))))
    assert edge_set(data) == [(0, 1, 1), (2, 1, 0), (3, 1, 2)]


def test_a_field_of_its_own_in_each_graph_makes_no_attribute(write):
    records = [{"nodes": [{"op": "a", f"own{i}": 1}], "edges": []} for i in range(600)]
    graphs = list(gtree.read_graphs(write("a.jsonl", lines(*records))))
    assert not any(key.startswith("own") for data in graphs for key in data.to_dict())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r["edges"].append({"source": "c", "target": "a"}), "has a cycle: .*c"),
        (lambda r: r["edges"].append({"source": "z", "target": "a"}), "node z, which is missing"),
        (lambda r: r["edges"][1].update(rank=-1), "an edge's 'rank' is"),
        (lambda r: [edge.update(rank=0) for edge in r["edges"]], "the same 'rank'"),
        (lambda r: r["nodes"][1].update(id="a"), "two nodes have the id a"),
        (lambda r: r.update(directed=False), "an undirected graph must be a tree"),
        (lambda r: r.pop("edges"), "needs 'nodes', and 'edges'"),
    ],
)
def test_a_faulty_graph_is_refused_by_line(write, spoil, message):
    spoil(faulty := as_record(circuit()))
    path = write("graphs.jsonl", lines(as_record(circuit())) + "\n" + lines(faulty))
    with pytest.raises(InputError, match=f"graphs.jsonl:3: .*{message}"):
        list(gtree.read_graphs(path))


TYPED_BY_HAND = """<graphml>
<key id="o" for="node" attr.name="Op" attr.type="string"><default>-</default></key>
<key id="l" for="graph" attr.name="Label" attr.type="string"/>
<graph edgedefault="directed">
  <data key="l">sum</data>
  <node id="a"><data key="o">
    1
  </data></node>
  <node id="b"><data key="o">2</data></node>
  <node id="minus"/>
  <edge source="b" target="minus"/>
  <edge source="a" target="minus"/>
</graph>
</graphml>"""


def test_graphml_typed_by_hand_keeps_its_order_of_edges(write):
    (data,) = gtree.read_graphs(write("sum.graphml", TYPED_BY_HAND))
    assert (data.label, data.words) == ("sum", ["1", "2", "-"])
    assert edge_set(data) == [(0, 2, 1), (1, 2, 0)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<node id="b">', '<node id="a">', ":4: two nodes have the id a"),
        ('source="b"', 'source="z"', ":4: .*node z, which is missing"),
        ('<node id="minus"/>', '<node id="minus"><graph/></node>', ":4: .*inside a node"),
        ('key="l"', 'key="q"', ":4: .*no key q"),
        ("<graphml>", '<!DOCTYPE g [<!ENTITY a "b">]><graphml>', ":1: .*entities"),
        ("</graph>", "", ":14: this is not GraphML"),
    ],
)
def test_faulty_graphml_is_refused_by_line(write, old, new, message):
    with pytest.raises(InputError, match=message):
        list(gtree.read_graphs(write("sum.graphml", TYPED_BY_HAND.replace(old, new))))


def test_a_target_in_quotes_or_in_a_list_is_kept(write):
    path = write("a.jsonl", lines(*(as_record(circuit(y=y)) for y in ("9", [1, 2], "big"))))
    quoted, listed, worded = gtree.read_graphs(path)
    assert (quoted.y.item(), listed.y.tolist(), worded.label) == (9, [1, 2], "big")


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ((1, "n/a", 2), [1, None, 2]),
        ((1, [3, 4], 2), [1, None, 2]),
        (("1", " 1,5", "2e0"), [1, 1.5, 2]),
        ((1700000000, 1700000059, None), [1700000000, 1700000059, None]),
    ],
)
def test_numbers_stay_numbers(write, caplog, costs, expected):
    record = as_record(circuit())
    for node, cost in zip(record["nodes"], costs, strict=True):
        node["cost"] = cost
    (data,) = gtree.read_graphs(write("a.jsonl", lines(record)))
    assert numbers(data, "cost") == expected
    assert ("counts as missing" in caplog.text) == (expected[1] is None)


def numbers(data, key):
    pairs = zip(data[key].flatten().tolist(), data[f"{key}:missing"].flatten(), strict=True)
    return [None if is_missing else value for value, is_missing in pairs]


FROM_YED = """
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
<key id="b" for="node" attr.name="on" attr.type="boolean"/>
<key id="n" for="node" attr.name="cost" attr.type="double"/>
<key id="d" attr.name="weight" attr.type="int"><default> 7 </default></key>
<key id="g" for="node" yfiles.type="nodegraphics"/>
<graph edgedefault="undirected">
  <node id="a"><data key="b"> true </data><data key="n">NaN</data><data key="g">
    <y:ShapeNode><y:Geometry x="10.5" y="20"/><y:NodeLabel>input<y:LabelModel/></y:NodeLabel>
    <y:Shape type="ellipse"/></y:ShapeNode></data></node>
  <node id="b"><data key="b">0</data><data key="n"/><data key="d">2</data></node>
  <node id="c"><data key="n">1.5</data></node>
  <edge source="a" target="c" directed="1"/>
  <edge source="b" target="c" directed="true"/>
</graph>
</graphml>"""


def test_graphml_as_other_programs_write_it(write):
    (data,) = gtree.read_graphs(write("yed.graphml", FROM_YED))
    assert (data.words, edge_set(data)) == (["input", "", ""], [(0, 2, 0), (1, 2, 1)])
    assert set(data.feature_names.split(",")) == {"on", "cost", "weight", "edge_attr"}
    assert numbers(data, "on") == [1, 0, None]
    assert numbers(data, "cost") == [None, None, 1.5]
    assert numbers(data, "weight") == [7, 2, 7]


@pytest.mark.parametrize(("name", "start"), [("a.graphml.gz", "<graphml>"), ("a.json.gz", "[")])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, name, start):
    (tmp_path / name).write_bytes(
        gzip.compress(start.encode()) + gzip.compress(b"\n" * 10**7) * 200
    )
    with pytest.raises(InputError, match="unpack"):
        list(gtree.read_graphs(tmp_path / name))


def test_check_finds_the_labels_as_training_does(write):
    graphs = circuit(Kind="small"), circuit()
    graphs[0].nodes["a"]["image"] = "a.png"
    path = write("a.jsonl", lines(*map(as_record, graphs)))
    summary = check([gtree.File(path, columns={"label": ["kind"]})])
    assert (summary["trees"], summary["labels"]) == (2, {"small": 1})
    assert [fault["line"] for fault in summary["faults"]] == [2]
