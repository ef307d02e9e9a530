import pytest

import gtree
from gtree.io.text.spacy import describe_pipeline
from gtree.support import cache
from tests.graphs import assert_identical


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GTREE_CACHE", str(tmp_path))


def parsed(texts, parser="one"):
    seen = []

    def parse(todo):
        for text in todo:
            if text == "stop":
                raise KeyboardInterrupt
            seen.append(text)
            yield [text]

    assert cache.cached_parses(texts, parser, parse) == [[text] for text in texts]
    return seen


def test_a_text_is_parsed_once_by_each_parser():
    assert parsed(["a", "b", "a"]) == ["a", "b"]
    assert parsed(["b", ["a"], "c"]) == [["a"], "c"]
    assert parsed(["a"], "another") == ["a"]


def test_an_interrupted_call_keeps_most_of_its_parses():
    texts = list(map(str, range(2100)))
    with pytest.raises(KeyboardInterrupt):
        parsed([*texts, "stop"])
    assert parsed(texts) == texts[2000:]


def test_a_damaged_cache_is_noted_and_passed_over(write, capsys):
    write(cache.PARSES, "not a database" * 99)
    assert parsed(["a"]) == parsed(["a"]) == ["a"]
    assert "parses are not cached" in capsys.readouterr().err


def test_processes_and_the_cache_give_the_same_graphs(nlp, monkeypatch):
    texts = ["It rained. We left.", "", ["It", "rained", ".", "We", "left"], "Café  is open"] * 2
    expected = gtree.from_text(texts)
    assert_identical(gtree.from_text(texts, processes=2, batch_size=2, cache=True), expected)
    monkeypatch.setattr("gtree.io.text.spacy._parse", None)
    assert_identical(gtree.from_text(texts, cache=True), expected)
    with pytest.raises(ValueError, match="name or folder"):
        gtree.from_text(texts, nlp, cache=True)


def test_a_pipeline_that_is_saved_again_counts_as_another(nlp, tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path / "own")
    before = describe_pipeline(str(tmp_path / "own"))
    spacy.blank("en").to_disk(tmp_path / "own")
    assert describe_pipeline(str(tmp_path / "own")) != before
