import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
import torch
from hypothesis import given

import gtree
from gtree.datasets import load_reviews
from gtree.graph import from_heads
from gtree.nn import PositionKernel, TreeHeap
from gtree.transforms import Binarize
from gtree.viz.explain import explain
from tests.graphs import chain, forests_and_dags, sentences

HOSTILE = ["<script>document.title='ran'</script>", "我们", '"&amp;', "\x1b[2J\x00\uffff"]


def shapes(picture, name):
    return ElementTree.fromstring(picture).findall(f"{{*}}{name}")


@pytest.mark.parametrize("style", ["arcs", "tree"])
@given(sentences() | sentences().map(Binarize()) | forests_and_dags())
def test_every_node_and_edge_is_drawn_inside_and_no_boxes_overlap(style, data):
    picture = gtree.draw(data, labels=[0.5] * data.num_nodes, style=style)
    _, *boxes, _ = shapes(picture, "rect")  # Less the background and the legend.
    assert (len(boxes), len(shapes(picture, "path"))) == (data.num_nodes, data.num_edges)
    sides = [[float(box.get(key)) for key in ("x", "y", "width")] for box in boxes]
    width = float(ElementTree.fromstring(picture).get("width"))
    assert all(0 <= x <= width - w for x, _, w in sides)
    assert all(a[1] != b[1] or a[0] + a[2] < b[0] for a, b in combinations(sorted(sides), 2))
    assert len(picture.text.splitlines()) == data.num_edges + data.num_nodes - len(
        data.edge_index[0].unique()
    )


def test_the_outline():
    tree = from_heads(
        [1, -1, 3, 1], ["We", "ate", "hot", "soup"], relations=["a", "root", "b", "c"]
    )
    assert gtree.draw(tree, labels=[None, "x", None, None]).text.splitlines() == [
        "ate  [x]",
        "├─ a: We",
        "└─ c: soup",
        "   └─ b: hot",
    ]


@pytest.mark.parametrize("style", ["arcs", "tree"])
def test_words_stay_text_in_a_browser_and_a_terminal(style, browser, tmp_path):
    picture = gtree.draw(from_heads([1, -1, 1, 1], *[HOSTILE] * 3), labels=HOSTILE, style=style)
    assert {text.text for text in shapes(picture, "text")} >= set(HOSTILE[:3])
    assert "\x1b" not in picture.text
    unguarded = re.sub("<meta http-equiv.*\n", "", picture.html)  # Escaping must be enough.
    (tmp_path / "page.html").write_bytes(unguarded.encode())
    page = browser(tmp_path / "page.html")
    assert "<title>gtree</title>" in page
    assert ">&lt;script&gt;document.title='ran'&lt;/script&gt;</text>" in page
    assert ">我们</text>" in page


def test_a_more_important_arc_is_thicker():
    picture = gtree.draw(from_heads([1, -1, 1], "abc"), importance=torch.tensor([0.1, -0.9]))
    first, second = (float(path.get("stroke-width")) for path in shapes(picture, "path"))
    assert first < second


def test_a_models_view_is_that_of_its_predictions():
    model = gtree.train("classify", load_reviews()["train"], epochs=4, progress=False)
    tree = from_heads([2, 2, -1], ["a", "terrible", "lunch"])
    scene = explain(model, tree)
    whole, without, alone = model.predict(
        [tree, from_heads([1, -1], ["a", "lunch"]), from_heads([-1], ["terrible"])]
    )
    fall = whole["probabilities"]["negative"] - without["probabilities"]["negative"]
    assert scene.labels[1:] == [alone["label"], whole["label"]] == ["negative"] * 2
    assert scene.importance[1] == pytest.approx(fall, abs=1e-5)
    assert scene.importance[1] > scene.importance[0]


def test_a_heap():
    layer = TreeHeap(2, kernel=PositionKernel(3))
    layer.address.weight.data = 20 * torch.tensor([[-1.0, 1, -1], [1, -1, -1], [-1, -1, -1]])
    assert gtree.draw(layer(torch.zeros(3, 2)), words=["It", "rained", "."]).text.splitlines() == [
        "rained root 1.00",
        "├─ It subject 1.00",
        "└─ - object 1.00",
    ]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (chain(2001), {}, "2,000 nodes"),
        (chain(3), {"labels": ["a"]}, "each of the 3 nodes"),
        (chain(2), {"importance": [torch.nan]}, "not finite"),
        (chain(2), {"style": "pie"}, "arcs"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(ValueError, match=message):
        gtree.draw(data, **options)


def test_labels_survive_conversion_and_lines_get_a_legend(tmp_path):
    tree = from_heads([1, -1, 1], "abc", None, ["WWWW", "", "obj"])
    picture = gtree.draw(tree, importance=[0.5, -0.9])
    assert "Thick: high importance" in picture
    assert "Dashed: negative importance" in picture
    try:
        picture.save(tmp_path / "with.png")
    except ValueError as error:
        pytest.skip(str(error))
    picture.save(tmp_path / "with.pdf")
    assert (tmp_path / "with.pdf").read_bytes().startswith(b"%PDF")
    type(picture)(picture.replace(">WWWW<", "><")).save(tmp_path / "without.png")
    assert (tmp_path / "with.png").read_bytes() != (tmp_path / "without.png").read_bytes()


@pytest.mark.parametrize("labels", ["neg neu pos", "very_negative Neutral positive", "-1 0 1"])
def test_sentiments_run_from_orange_through_grey_to_blue(labels):
    picture = gtree.draw(from_heads([1, -1, 1], "abc"), labels=labels.split())
    fills = re.findall(r'fill="#(..)..(..)"><title>', picture)
    warmth = [int(red, 16) - int(blue, 16) for red, blue in fills]
    assert warmth[0] > warmth[1] == 0 > warmth[2]
