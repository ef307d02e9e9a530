import json
import random

import networkx as nx
import pytest

import gtree
from gtree.io.check import check
from gtree.io.formats import FORMATS, Reading, read_examples, recognized
from gtree.io.graphs.fields import Fields
from gtree.io.graphs.inference import infer_schema
from gtree.io.tables.examples import named_columns

TINY = {"epochs": 1, "hidden": 8, "word_size": 8}


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def examples(path, task="classify", pipeline=""):
    return list(read_examples(path, Reading(task, pipeline)))


def formula(draw, depth=2):
    args = [formula(draw, depth - 1) for _ in range(draw.randint(0, 2) if depth else 0)]
    return {"op": draw.choice("abc"), "cost": draw.randint(1, 9), "args": args}


def test_objects_are_nodes_and_keys_are_relations():
    tree = gtree.from_json({"op": "f", "args": [{"op": "x", "n": 2}, 7, [{"op": "z"}]], "e": None})
    assert tree.words == ["f", "x", "", "", "z"]
    assert tree.relations == ["", "args", "args", "args", "args"]
    assert tree.edge_index.tolist() == [[1, 2, 3, 4], [0, 0, 0, 3]]
    assert tree.edge_rank.tolist() == [0, 1, 2, 0]
    assert (tree.n.flatten().tolist(), tree.args[2]) == ([0, 2, 0, 0, 0], 7)


def test_the_order_of_keys_does_not_count_and_that_of_lists_does():
    left, right = {"op": "1"}, {"op": "2"}
    trees = [{"a": left, "b": right}, {"b": right, "a": left}, [left, right], [right, left]]
    one, two, three, four = (gtree.from_json(tree).fields for tree in trees)
    assert one == two
    assert three != four


def test_keys_that_are_identifiers_make_no_relations():
    tree = gtree.from_json({"users": {"u1001": {"age": 3}, "u1002": {"age": 4}}})
    assert tree.relations == ["", "users", "users"]


def test_depth_is_no_problem():
    value = {"op": "x"}
    for _ in range(3000):
        value = {"op": "not", "arg": value}
    assert gtree.from_json(value).num_nodes == 3001


@pytest.mark.parametrize("value", ['{"a": 1}', 3, None])
def test_from_json_refuses_plain_values(value):
    with pytest.raises(ValueError, match="takes a dict or list"):
        gtree.from_json(value)


def test_lines_an_array_and_networkx_agree(write):
    tree = nx.balanced_tree(2, 2, create_using=nx.DiGraph)
    records = [nx.tree_data(tree, 0) | {"label": label} for label in "ab"]
    by_line = examples(write("a.jsonl", lines(records)))
    in_array = examples(write("a.json", json.dumps(records, indent=2)))
    assert [(g.num_nodes, g.label) for g in by_line] == [(7, "a"), (7, "b")]
    assert [g.fields for g in by_line] == [g.fields for g in in_array]


def test_identifiers_and_free_text_are_ignored(write):
    draw = random.Random(0)
    records = [
        {
            "label": "ab"[i % 2],
            "score": i % 2,
            "userId": i // 2,
            "parts": [
                {"type": draw.choice("xy"), "text": f"part {i} of {k}", "name": draw.choice("pq")}
                | {"token": f"t{draw.random()}", "size": draw.random()}
                for k in range(2)
            ],
        }
        for i in range(120)
    ]
    schema = infer_schema(examples(write("a.jsonl", lines(records))))
    assert schema.symbols == ["type"]
    assert [field.name for field in schema.nodes] == ["name", "size"]
    assert schema.ignored == ["label", "score", "text", "token", "userId"]


def test_a_target_is_hidden_at_the_top_and_read_below(write):
    records = [{"price": 2 * i + 1, "items": [{"price": i}, {"price": i + 1}]} for i in range(12)]
    path = write("a.jsonl", lines(records))
    model = gtree.train("regress", path, label_column="price", **TINY)
    items = records[3]["items"]
    inputs = [{"items": items}, {"price": 999, "items": items}, {"items": [{"price": 50}] * 2}]
    bare, priced, other = (model.predict(gtree.from_json(v))[0]["score"] for v in inputs)
    assert bare == priced != other


def test_an_answer_is_the_same_alone_and_in_any_file(write):
    draw = random.Random(0)
    records = [formula(draw) | {"label": "ab"[i % 2]} for i in range(12)]
    model = gtree.train("classify", write("a.jsonl", lines(records)), **TINY)
    leaf = {"op": "a", "cost": 3, "text": "hello"}
    files = write("b.jsonl", lines([leaf])), write("c.json", json.dumps([records[0], leaf]))
    inputs = [[*model.read_inputs(file)][-1] for file in files]
    inputs += [gtree.from_json(leaf | {"label": "b"}), json.dumps(leaf)]
    first, *others = (answer["probabilities"] for answer in model.predict(inputs))
    assert others == [pytest.approx(first, abs=1e-6)] * 3


def test_records_with_a_text_are_trees_if_they_are_recursive(write):
    thread = {"text": "a", "label": "x", "replies": [{"text": "b", "replies": [{"text": "c"}]}]}
    path = write("a.jsonl", lines([{"text": "alone", "label": "y"}, thread]))
    assert [tree.num_nodes for tree in examples(path)] == [1, 3]
    assert recognized(gtree.File(path, columns=named_columns("text"))) is FORMATS["table"]


def test_other_records_with_a_text_are_texts_with_a_note(write, caplog):
    path = write("a.jsonl", lines([{"text": "(not a)", "label": "x", "user": {"age": 3}}]))
    assert examples(path, pipeline="s-expression")[0].words == ["not", "a"]
    assert "nested field 'user'" in caplog.text
    assert "--pipeline json" in caplog.text
    assert Fields.of(examples(path, pipeline="json")[0]).nodes[1] == {"age": 3}


def test_a_list_named_nodes_is_no_graph_without_edges(write):
    path = write("a.jsonl", lines([{"label": "x", "nodes": [{"kind": "host"}]}]))
    assert recognized(path) is FORMATS["nested"]


def test_labels_of_nodes_are_no_inputs(write):
    record = {"op": "not", "label": "F", "args": [{"op": "1", "label": "T"}, {"op": "2"}]}
    (tree,) = examples(write("a.jsonl", lines([record])), "tag")
    assert tree.node_labels == ["F", "T", ""]
    assert "label" not in tree.fields


def test_a_vector_on_a_node_makes_no_children(write):
    record = {"op": "not", "args": [{"op": "x", "y": [0.5, 2.0]}]}
    (tree,) = examples(write("a.jsonl", lines([record])), "regress")
    assert tree.node_y[1].tolist() == [0.5, 2.0]
    assert tree.num_nodes == gtree.from_json(record).num_nodes == 2


def test_faults_have_their_lines(write):
    sound = json.dumps({"label": "x", "a": {"b": 1}})
    path = write("a.jsonl", f'{sound}\n{sound[:-1]}\n{{"a": {{}}}}\n{"[" * 5000}\n{sound}\n')
    assert [fault["line"] for fault in check([path])["faults"]] == [2, 3, 4]


def test_a_model_without_words_takes_json_text_and_no_plans(write, samples):
    records = [{"score": i, "items": [{"size": i}]} for i in range(6)]
    model = gtree.train("regress", write("a.jsonl", lines(records)), **TINY)
    of_text, of_tree = model.predict([json.dumps(records[0]), gtree.from_json(records[0])])
    assert of_text["score"] == pytest.approx(of_tree["score"])
    with pytest.raises(ValueError, match="a query plan, and the model learned from none"):
        gtree.evaluate(model, examples(samples / "plans.txt", "regress"))
