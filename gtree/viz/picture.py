"""``gtree.draw``"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.graph import NO_LABEL, Schedule, root_mask
from gtree.graph.convention import STRING_KEYS
from gtree.graph.notation import BRACKETS, is_forest
from gtree.io.images import IMAGE, as_images
from gtree.io.text.marked import Marked, from_marked, has_marks
from gtree.io.text.spacy import DEFAULT_PIPELINE, from_text
from gtree.nn.heap import Heap
from gtree.support.files import PathLike, write_whole
from gtree.support.progress import printable
from gtree.tasks import Task
from gtree.tasks.base import as_text
from gtree.tasks.game.propositions import readings
from gtree.tasks.slots.answers import decode, named
from gtree.viz.arcs import draw_arcs
from gtree.viz.canvas import Canvas
from gtree.viz.explain import explain, heap_scene
from gtree.viz.layers import draw_layers
from gtree.viz.levels import draw_levels
from gtree.viz.masks import draw_image, draw_masks, mask_lines
from gtree.viz.page import page
from gtree.viz.scene import Label, Scene
from gtree.viz.terminal import outline

MAX_DRAWN = 2000
"""The most nodes in one picture. It may have five times as many edges."""

_PNG_SCALE, _WIDEST_PNG = 2, 16_000
_STYLES = {"arcs": draw_arcs, "tree": draw_layers, "levels": draw_levels}


class Picture(str):
    """The result of :func:`draw`: a string of SVG that a notebook shows as an image.

    Attributes:
        text: The same graph as an indented outline, for a terminal.
    """

    text: str

    @classmethod
    def of(cls, scene: Scene) -> Self:
        """Lay out a scene (a graph with labels and edge weights), and add its legend."""
        canvas = Canvas()
        _lay_out(scene, canvas)
        lower = [Scene(**vars(part)) for part in scene.below]
        _check_size(sum(part.data.num_nodes for part in lower), 0)
        for part in lower:
            _lay_out(part, inner := Canvas())
            canvas.place(
                0,
                canvas.height + (20 if part.style == "arcs" else 0),
                inner.width,
                inner.height,
                inner.shapes(),
            )
        canvas.footer(scene.legend(), scene.caption, scene.key())
        canvas.key_to_lines(scene.line_meanings())
        text = "\n\n".join(map(outline, [scene, *lower]))
        return cls.from_canvas(canvas, as_text(scene.data), text)

    @classmethod
    def from_canvas(cls, canvas: Canvas, title: str, text: str) -> Self:
        """Finish a canvas as a picture. ``title`` is for screen readers, ``text`` for terminals."""
        picture = cls(canvas.svg(title))
        picture.text = text
        return picture

    @property
    def html(self) -> str:
        """A whole HTML page that shows the picture."""
        return as_page([self])

    def save(self, path: PathLike) -> None:
        """Write the picture to a file.

        Args:
            path: Its suffix chooses the format: ``.svg``, ``.pdf``, ``.png``, ``.html`` or
                ``.txt``. PDF and PNG need the package CairoSVG.
        """
        save([self], path)

    def _repr_svg_(self) -> str:
        return str(self)


def draw(
    data: Any,
    *,
    model: Task | None = None,
    labels: Sequence[Label] | Tensor | None = None,
    importance: Sequence[float] | Tensor | None = None,
    words: Sequence[str] | None = None,
    style: str = "auto",
    pipeline: str = DEFAULT_PIPELINE,
    masks: bool = False,
) -> Picture:
    """Draw a dependency tree, a phrase tree, a DAG, a heap or an image of the Relations Game.

    Args:
        data: A graph, a text or a list of its words, a heap from ``TreeHeap``, the answer of a
            ``slots`` model, or an image. Marked spans are framed, and the path between two spans
            is shaded.
        model: A trained model, whose answer is then drawn. A classifier colours each node by the
            label it gives that phrase alone, and draws an edge thicker the more the prediction
            falls without the phrase below it. A tagger colours the words. A ``slots`` model shows
            its heaps, a parser its tree, and a solver its equation.
        labels: A string or number for each node, which sets its colour; ``None`` or -100 for none.
        importance: A number for each edge, which sets its thickness, such as an explainer's mask.
        words: A name for each node; or for a heap, the tokens that it was built from.
        style: ``"arcs"`` for words in a row, ``"tree"`` for phrase trees, or ``"levels"`` for a DAG
            or syntax tree, with an arrow along each edge. ``"auto"`` chooses by the graph.
        pipeline: The parser for a text, as in :func:`gtree.from_text`. A model uses its own
            instead.
        masks: Draw the two attention masks of each head of the model's PrediNet, over the image or
            tree.

    Returns:
        SVG that a notebook shows. Its ``save`` writes a file, and its ``text`` is for a terminal.

    Example::

        picture = gtree.draw("The soup was cold.")
        picture.save("soup.svg")
        print(picture.text)
    """
    if style not in ("auto", *_STYLES):
        raise ValueError(f"The styles are auto, {', '.join(_STYLES)}; got {style!r}.")
    if isinstance(data, Batch):
        raise ValueError("draw takes one graph. Take it from the batch, as in batch[0].")
    if masks:
        return _with_masks(data, model, style)
    if (
        (model is not None and model.inputs is IMAGE)
        or (isinstance(data, Data) and "image" in data)
        or getattr(data, "ndim", 0) > 2
    ):
        return _image(data, model)
    if isinstance(data, Heap):
        scene = heap_scene(_filled(data, words))
    elif isinstance(data, Mapping):
        scene = heap_scene(data.get("heaps", [data]))
    elif model is not None:
        scene = explain(model, data)
    else:
        is_marked = isinstance(data, Marked) or (isinstance(data, str) and has_marks(data))
        parse = from_marked if is_marked else from_text
        graph = data if isinstance(data, Data) else parse([data], pipeline)[0]
        scene = Scene(_completed(graph, words))

    graph = scene.data
    _check_size(graph.num_nodes, graph.num_edges)
    if labels is not None:
        node_labels = _one_each(labels, graph.num_nodes, "labels", "nodes")
        scene.scale = ()
        scene.labels = [None if label in (NO_LABEL, "") else label for label in node_labels]
    if importance is not None:
        scene.importance = _one_each(importance, graph.num_edges, "importance", "edges")
    return Picture.of(scene if style == "auto" else replace(scene, style=style))


def as_page(pictures: Sequence[Picture]) -> str:
    """Return one HTML page that shows all the pictures."""
    return page("gtree", "".join(f"<figure>\n{picture}</figure>\n" for picture in pictures))


def save(pictures: Sequence[Picture], path: PathLike) -> None:
    """Write pictures in the format that the suffix names. Only HTML and text can hold several."""
    match Path(path).suffix.lower(), len(pictures):
        case ".svg", 1:
            content = str(pictures[0])
        case ".pdf" | ".png" as suffix, 1:
            return write_whole(Path(path), _converted(pictures[0], suffix))
        case ".svg" | ".pdf" | ".png", count:
            raise ValueError(f"{path} can hold one picture, and there are {count}. Use .html.")
        case ".html" | ".htm", _:
            content = as_page(pictures)
        case ".txt", _:
            content = "\n\n".join(picture.text for picture in pictures) + "\n"
        case _:
            raise ValueError(
                f"A picture's file ends in .svg, .pdf, .png, .html or .txt; got {path}."
            )
    write_whole(Path(path), content.encode())


def _converted(picture: Picture, suffix: str) -> bytes:
    try:
        import cairosvg
    except (ImportError, OSError):
        raise ValueError(
            "PDF and PNG need CairoSVG and the system's cairo library. Get the first with: "
            "pip install cairosvg. Or write .svg, which needs neither."
        ) from None
    if suffix == ".pdf":
        return cairosvg.svg2pdf(picture.encode())
    width = int(picture.partition('width="')[2].partition('"')[0])
    scale = min(_PNG_SCALE, _WIDEST_PNG / width)
    return cairosvg.svg2png(picture.encode(), scale=scale, background_color="white")


def _check_size(nodes: int, edges: int) -> None:
    if nodes > MAX_DRAWN or edges > 5 * MAX_DRAWN:
        raise ValueError(
            f"A picture may have {MAX_DRAWN:,} nodes and {5 * MAX_DRAWN:,} edges, got "
            f"{nodes:,} and {edges:,}."
        )


def _lay_out(scene: Scene, canvas: Canvas, style: str = "auto") -> None:
    data, style = scene.data, scene.style if style == "auto" else style
    if data.num_nodes:
        _STYLES[_fitting_style(data) if style == "auto" else style](scene, canvas)


def _fitting_style(data: Data) -> str:
    """Arcs are for a sentence. A graph that does not say what it is goes by its shape."""
    roots = root_mask(data.edge_index, data.num_nodes).nonzero().flatten().tolist()
    if "notation" in data or "wordless" in data:
        return "tree" if data.get("notation") == BRACKETS else "levels"
    if not all(data.words[root] for root in roots):
        return "tree"
    if "conllu" in data or any(data.relations[root] for root in roots) or "span_mask" in data:
        return "arcs"
    child, parent = data.edge_index
    is_sorted = bool((child < parent).all() or (child > parent).all())
    is_deep = Schedule(data.edge_index, data.num_nodes).num_levels > 2
    return "levels" if not is_forest(data) or (is_sorted and (is_deep or roots == [0])) else "arcs"


def _image(given: Any, model: Task | None) -> Picture:
    if len(images := as_images(given)) != 1:
        raise ValueError(f"draw takes one image, got {len(images):,}.")
    image, canvas = images[0], Canvas()
    draw_image(image.image, canvas)
    notes = [f"Label: {int(image.y)}."] if "y" in image else []
    caption = " ".join(notes + ([] if model is None else [_prediction(model, image)]))
    canvas.footer([], caption)
    return Picture.from_canvas(canvas, "An image", caption)


def _with_masks(given: Any, model: Task | None, style: str) -> Picture:
    if model is None:
        raise ValueError("Masks need a model. Give one that was trained with the readout predinet.")
    canvas, lines = Canvas(), list[str]()
    for reading in readings(model, [given]):
        if "words" in (subject := reading.subject):
            _check_size(subject.num_nodes, subject.num_edges)
            lines.append(printable(subject.text))
        draw_masks(reading, canvas, partial(_lay_out, style=style))
        lines += mask_lines(reading)
    canvas.footer([], caption := _prediction(model, given))
    return Picture.from_canvas(canvas, "The masks of each head", "\n".join([*lines, caption]))


def _prediction(model: Task, given: Any) -> str:
    (answer,) = model.predict([given])
    first, *rest = model.describe(answer)
    return printable(f"Prediction: {first}" + (f" ({rest[0]})" if "label" in answer else ""))


def _completed(given: Data, words: Sequence[str] | None) -> Data:
    """A bare PyG graph gets what the layouts read."""
    data, size = copy.copy(given).cpu(), given.num_nodes
    Schedule(data.edge_index, size)  # Refuses a cycle.
    if words is not None:
        data.words = _one_each(words, size, "words", "nodes")
    elif not any(data.get("words", [])) and not any(data.get("tags", [])):
        data.words, data.wordless = [str(node) for node in range(size)], True
    missing = {key: [""] * size for key in STRING_KEYS} | {"edge_rank": data.edge_index[0]}
    return data.update({key: value for key, value in missing.items() if key not in data})


def _filled(heap: Heap, words: Sequence[str] | None) -> list[dict[str, Any]]:
    if not len(heap.tokens):
        raise ValueError("Only a heap that holds tokens, as from TreeHeap, can be drawn.")
    numbers = list(range(len(heap.tokens)))
    names = _one_each(numbers if words is None else words, len(numbers), "words", "tokens")
    tokens, probability = (part.tolist() for part in decode(heap))
    pairs = zip(tokens, probability, strict=True)
    return [named(*pair, list(map(str, names)), numbers) for pair in pairs]


def _one_each(values: Any, count: int, name: str, what: str) -> list[Any]:
    items = values.tolist() if hasattr(values, "tolist") else list(values)
    if len(items) != count:
        raise ValueError(f"{name} needs a value for each of the {count} {what}, got {len(items)}.")
    if not torch.tensor([x for x in items if isinstance(x, float)]).isfinite().all():
        raise ValueError(f"{name} holds a number that is not finite.")
    return items
