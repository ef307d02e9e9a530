import pytest

import gtree
from gtree.cli.arguments import names_a_file
from gtree.io import InputError
from gtree.io.check import check
from gtree.io.formats import Reading, read_examples, read_inputs
from gtree.io.tables.examples import TEXT

PROGRAMS = {
    "c": "int f(int a, int b) {\n  return a - b; // é\n}",
    "cpp": "template <class T> T f(T a, T b) {\n  return a - b; /* é */\n}",
    "go": "package p\nfunc f(a, b int) int { return a - b } // é",
    "java": "class A { int f(int a, int b) {\n  return a - b; // é\n} }",
    "javascript": "function f(a, b) {\n  return a - b; // é\n}",
}


@pytest.fixture
def folder_of(tmp_path):
    def folder_of(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return folder_of


@pytest.mark.parametrize("language", PROGRAMS)
def test_operators_and_order_are_kept_and_layout_is_not(language):
    source = PROGRAMS[language]
    tree = gtree.from_code(source, language)
    gtree.graph.validate(tree)
    assert tree.words[-3:] == ["a", "-", "b"]
    assert tree.relations[-3:] == ["left", "operator", "right"]
    assert tree.edge_rank[-3:].tolist() == [0, 1, 2]
    saved = "\ufeff" + source.replace("\n", "\r\n\r\n").replace("a - b", "a-b").replace("é", "")
    assert gtree.from_code(saved.encode(), language).words == tree.words


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_syntax_error_has_its_line(language):
    with pytest.raises(ValueError, match=r"line 2: this is not .* code"):
        gtree.from_code(PROGRAMS[language].replace("a - b", "a - "), language)


def test_deep_code_is_read():
    assert gtree.from_code("x = " + "1 + " * 3000 + "1;", "js").num_nodes > 9000


def test_an_unknown_language_lists_the_known():
    with pytest.raises(ValueError, match=r"c, cpp, go, java, javascript; got 'cobol'"):
        gtree.from_code("", "cobol")


def test_a_folder_has_the_language_of_most_files(folder_of, caplog):
    files = {f"{label}/{i}.cpp": PROGRAMS["cpp"] for label in "ab" for i in range(5)}
    folder = folder_of(files | {"a/f.h": PROGRAMS["cpp"], "a/build.py": "pass"})
    trees = list(read_examples(folder, Reading("classify", "")))
    assert [(t.label, t.notation) for t in trees] == [("a", "cpp")] * 6 + [("b", "cpp")] * 5
    assert "build.py" in caplog.text


def test_languages_may_be_mixed(folder_of):
    folder = folder_of({"a/f.go": PROGRAMS["go"], "b/f.c": PROGRAMS["c"]})
    trees = list(read_examples(folder, Reading("classify", "")))
    assert [tree.words[0] for tree in trees] == ["source_file", "translation_unit"]
    assert len(list(read_inputs(folder, "classify", trees[0].notation, TEXT))) == 2


def test_a_model_refuses_another_language(folder_of):
    folder = folder_of({"f.go": PROGRAMS["go"]})
    with pytest.raises(InputError, match="holds no Java files"):
        list(read_inputs(folder / "f.go", "classify", "java", TEXT))


def test_check_lists_file_and_line(folder_of):
    folder = folder_of({"a/A.java": PROGRAMS["java"], "b/B.java": "class B {\n\n int x = 1\n}"})
    (fault,) = check([folder])["faults"]
    assert (fault["file"], fault["line"]) == (str(folder / "b" / "B.java"), 3)
    assert "';' is missing" in fault["cause"]


def test_a_text_may_end_like_a_program():
    assert not any(map(names_a_file, ["I love Node.js", "Washington D.C", "character.ai"]))
    assert names_a_file("Missing.java")
