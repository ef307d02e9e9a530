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


def test_edges_may_point_down_and_a_note_suggests_it(write, caplog):
    tree = nx.DiGraph([(0, 1), (0, 2)])
    list(gtree.read_graphs(write("down.jsonl", lines(as_record(tree)))))
    assert "parent_to_child" in caplog.text
    tree.graph["direction"] = "parent_to_child"
    (data,) = gtree.read_graphs(write("down.jsonl", lines(as_record(tree))))
    assert edge_set(data) == [(1, 0, 0), (2, 0, 1)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r["edges"].append({"source": "c", "target": "a"}), "has a cycle: .*c"),
        (lambda r: r["edges"].append({"source": "z", "target": "a"}), "node z, which is missing"),
        (lambda r: r["nodes"][1].update(cost=[1, 2]), "'cost' is ragged"),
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


@pytest.mark.parametrize("costs", [(1, "n/a", 2), ("1", "1.5", "2")])
def test_numbers_that_are_read_as_strings_are_noted(write, caplog, costs):
    record = as_record(circuit())
    for node, cost in zip(record["nodes"], costs, strict=True):
        node["cost"] = cost
    list(gtree.read_graphs(write("a.jsonl", lines(record))))
    assert "'cost' in" in caplog.text
    assert "colour" not in caplog.text


def test_check_finds_the_labels_as_training_does(write):
    graphs = circuit(Kind="small"), circuit()
    graphs[0].nodes["a"]["image"] = "a.png"
    path = write("a.jsonl", lines(*map(as_record, graphs)))
    summary = check([gtree.File(path, columns={"label": ["kind"]})])
    assert (summary["trees"], summary["labels"]) == (2, {"small": 1})
    assert [fault["line"] for fault in summary["faults"]] == [2]
