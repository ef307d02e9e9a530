import csv
import json

import pytest
from openpyxl import Workbook

import gtree
from gtree.datasets import MarkedSpans
from gtree.graph.marks import span_nodes
from gtree.io.check import check
from gtree.io.formats import guess_task, read_inputs
from gtree.io.tables.examples import TEXT as TEXT_COLUMN
from gtree.io.text.marked import marked_examples
from gtree.io.text.marked.text import read_marks
from gtree.support.files import InputError

TEXT = "The storm caused a big flood."
BOTH = [["storm"], ["big", "flood"]]


def spans(data):
    return [[data.words[node] for node in own] for own in span_nodes(data)]


def marked_inputs(path):
    return read_inputs(path, "spans", "", TEXT_COLUMN)


def read(path):
    return [(spans(data), data.label) for data in marked_examples(path, "en_core_web_sm")]


@pytest.mark.parametrize(
    "given",
    [
        "The <e1>storm</e1> caused a <e2>big flood</e2>.",
        "The  <E1> storm </E1>caused a <e2>big\u00a0flood</e2>.",
        "The [[ storm ]] caused a << big flood>>.",
        (TEXT, "storm", "big flood"),
        (TEXT, (4, 9), (19, 28)),
        {"Sentence": TEXT, "e1": "storm", "e2_start": 19, "e2_end": 28},
    ],
)
def test_marks_never_reach_the_parser(nlp, given):
    (data,), (plain,) = gtree.from_marked([given]), gtree.from_text(TEXT)
    assert spans(data) == BOTH
    assert (data.words, data.edge_index.tolist()) == (plain.words, plain.edge_index.tolist())


def test_spacy_spans(nlp):
    doc = nlp("The  storm caused a big flood.")
    pair = doc[2:3], doc[5:7]
    assert spans(gtree.from_marked([pair])[0]) == BOTH
    assert spans(gtree.from_marked(pair[1])[0]) == BOTH[1:]
    doc.spans["sc"] = list(pair)
    assert spans(gtree.from_marked(doc)[0]) == BOTH
    doc.spans["sc"] = [*pair, doc[0:1]]
    with pytest.raises(ValueError, match="3 spans"):
        gtree.from_marked(doc)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("The <e2>storm</e2> caused a <e1>flood</e1>.", [["flood"], ["storm"]]),
        ("The <e1>big <e2>flood</e2></e1> came.", [["big", "flood"], ["flood"]]),
        ("A <e1>thunder</e1>storm came. We <e2>left</e2>.", [["thunderstorm"], ["left"]]),
        ("Cafe\u0301 cafe\u0301 [[a[1]]] was fine", [["a[1", "]"]]),
        (("The service was nice, the ice was not.", "ice"), [["ice"]]),
        (("Great Pizza here", "pizza"), [["Pizza"]]),
        (("$T$ won and $T$ left", "Ann Lee"), [["Ann", "Lee"]]),
    ],
)
def test_any_two_spans_work(nlp, given, expected):
    assert spans(gtree.from_marked([given])[0]) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Fine soup,bread,,", "'bread' does not occur"),
        ("Soup of soup and soup,soup,,", "'soup' occurs 2 times.*offsets"),
        ("Fine soup and more soup,soup,12,16", "are 'd mo', and not 'soup'"),
        ("Fine soup,,5,99", "do not lie in the text"),
        ("Fine soup,,,", "neither words nor offsets"),
        ("Fine soup,soup,five,9", "whole number"),
    ],
)
def test_a_faulty_aspect_is_located(write, row, message):
    path = write("a.csv", f"text,aspect,from,to,label\nGood tea,tea,,,a\n{row},b\n")
    with pytest.raises(InputError, match=f"a.csv:3: .*{message}"):
        read(path)


@pytest.mark.parametrize(
    "text", ["No marks", "<e1>Open", "</e1>a<e1>", "[[a]] [[b]]", "<e2>a</e2>", "a <e1> </e1> b"]
)
def test_faulty_marks_are_refused(text):
    with pytest.raises(ValueError, match="Text 2: "):
        gtree.from_marked(["[[Fine]]", text])


TWICE = "Cold soup, hot soup & tea"
XML = f"""
<?xml version="1.0"?>
<sentences><sentence><text>No aspect</text></sentence>
<sentence><text>{TWICE.replace("&", "&amp;")}</text><aspectTerms>
<aspectTerm term="soup" polarity="good" from="15" to="19"/></aspectTerms></sentence></sentences>"""
FILES = {
    "a.xml": XML,
    "b.txt": XML.replace("\n", "\r\n"),
    "c.raw": "\ufeffCold soup, hot $T$ & tea\nsoup\ngood\n\n",
    "d.tsv": f"Aspects\nText\tTerm\tFrom\tTo\tPolarity\n{TWICE}\tsoup\t15.0\t19.0\tgood",
    "e.csv": f"text;span;label\n{TWICE};15:19;good",
    "f.csv": f"text;start;end;label\n{TWICE};15;19;good",
    "g.csv": "text;label\nCold soup, hot [[soup]] & tea;good",
    "h.txt": json.dumps({"text": "Cold soup, hot [[soup]] & tea", "label": "good", "more": [1]}),
    "i.json": json.dumps([{"text": TWICE, "aspect": [15, 19], "label": "good"}], indent=1),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_example(nlp, write, name):
    path = write(name, FILES[name])
    (data,) = marked_examples(path, "en_core_web_sm")
    assert (" ".join(data.words), data.label) == ("Cold soup , hot soup & tea", "good")
    assert span_nodes(data) == [[4]]
    assert guess_task(path) == "spans"
    assert check([path])["labels"] == {"good": 1}
    assert [marked.span_texts() for marked in marked_inputs(path)] == [["soup"]]


def test_other_files_hold_no_spans(samples, write):
    others = [f for f in samples.iterdir() if f.name not in ("relations.txt", "aspects.csv")]
    others.append(write("a.csv", "text,target\nIt was 1 of 3,1"))
    assert [file.name for file in others if guess_task(file) == "spans"] == []


def test_the_file_of_semeval_2010(nlp, samples, write):
    assert read(samples / "relations.txt")[1] == ([["delay"], ["signal"]], "Cause-Effect(e2,e1)")
    bare = write("test.txt", '8001\t"A <e1>b</e1> "c" <e2>d</e2>"\n8002\t"<e1>e</e1> <e2>f</e2>"')
    assert [marked.attributes["id"] for marked in marked_inputs(bare)] == ["8001", "8002"]
    with pytest.raises(InputError, match=r"test\.txt:1: the example has no label"):
        read(bare)


def test_a_title_above_a_semeval_file_is_skipped_but_a_header_is_not(nlp, samples, write, capsys):
    clean = samples / "relations.txt"
    assert read(write("titled.txt", "Task 8, 2010\n\n" + clean.read_text())) == read(clean)
    assert "first example on line 3; the lines above are skipped" in capsys.readouterr().err
    table = write("a.tsv", 'number\ttext\n1\t"<e1>Al</e1> said ""no"" to <e2>Bo</e2>"\n')
    assert [marked.text for marked in marked_inputs(table)] == ['Al said "no" to Bo']


def test_tacred_keeps_its_tokens_and_heads(write):
    record = {"token": ["Ann", "Lee", "can't", "run", "Acme"], "relation": "per:employee_of"}
    record |= {"subj_start": 0, "subj_end": 1, "obj_start": 4, "obj_end": 4, "obj_type": "ORG"}
    record |= {"stanford_head": [2, 4, 4, "0", 4], "stanford_deprel": list("abcde")}
    (data,) = marked_examples(write("a.json", json.dumps([record])), "no pipeline is needed")
    assert spans(data) == [["Ann", "Lee"], ["Acme"]]
    assert data.edge_index.tolist() == [[0, 1, 2, 4], [1, 3, 3, 3]]
    assert data.entity_type[4] == "ORG"
    faulty = write("b.jsonl", "\n" + json.dumps(record | {"stanford_head": [2, 1, 4, 0, 4]}))
    with pytest.raises(InputError, match=r"b\.jsonl:2: .*cycle"):
        read(faulty)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<sentences>\n<sentence>\n</sentences>", "a.xml:3: this is not XML"),
        ("a.raw", "$T$ won\nAnn\n1\n$T$ lost\n0\n$T$ left\n", "a.raw:4: expected three lines"),
        ("a.csv", "text,label\n[[a]] b,x\n[[a]] <<b>>,y", "a.csv:3: the examples above have 1"),
    ],
)
def test_a_faulty_file_is_located(nlp, write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content))


def test_the_published_files(real_data):
    counts = {
        "semeval2010_task8/TRAIN_FILE.TXT": 8000,
        "scierc/test.txt": 974,
        "mams/train.xml": 11186,
        "semeval2014/Restaurants_Train_v2.xml": 3693,
        "semeval2014/Laptop_Train_v2.xml": 2358,
        "twitter/train.raw": 6248,
    }
    assert {name: len(list(marked_inputs(real_data / name))) for name in counts} == counts


def test_a_data_set_holds_out_whole_texts(real_data, nlp):
    train, dev = MarkedSpans("laptops", "train"), MarkedSpans("laptops", "dev")
    assert len(train) + len(dev) == 2313
    assert not {tuple(d.words) for d in train} & {tuple(d.words) for d in dev}


@pytest.mark.parametrize(
    ("name", "content", "faulty_lines"),
    [
        ("a.csv", "text,target,label\nGood soup,sop,a\nGood soup,soup,a\n", [2]),
        ("a.csv", "text,label\nGood <e1>soup,a\nGood <e1>soup</e1>,a\n", [2]),
        ("a.txt", "Good $T$\nsoup\nGood $T$\nsoup\na\nBad $T$\n", [1, 6]),
        (
            "a.txt",
            '1 "<e1>A</e1> <e2>b</e2>"\na\nstray\n2 "<e1>A</e1> <e2>b</e2>"\nComment-On\n3 "A"\na',
            [3, 6],
        ),
    ],
)
def test_check_reads_past_a_faulty_first_example(nlp, write, name, content, faulty_lines):
    summary = check([write(name, content)])
    assert ([fault["line"] for fault in summary["faults"]], summary["trees"]) == (faulty_lines, 1)


def test_an_aspect_is_found_however_its_accent_is_stored(write):
    rows = "text,aspect\nThe cafe\u0301,caf\u00e9\nThe caf\u00e9,cafe\u0301\n"
    assert [marked.spans for marked in marked_inputs(write("a.csv", rows))] == [[(4, 9)], [(4, 8)]]


def marked_words(path):
    return [marked.span_texts() for marked in marked_inputs(path)]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
@pytest.mark.parametrize(
    "text", ["     The soup was so cold", "A\r\nb\r\nc\r\nd\r\ne\r\nThe soup was so cold"]
)
def test_offsets_count_the_cell_as_it_is_saved(tmp_path, suffix, text):
    row = {"text": text, "start": text.index("soup"), "end": text.index("soup") + 4}
    path = tmp_path / f"a{suffix}"
    if suffix == ".xlsx":
        book = Workbook()
        book.active.append(list(row))
        book.active.append([text.replace("\r", "_x000D_"), row["start"], row["end"]])
        book.save(path)
    elif suffix == ".parquet":
        table = pytest.importorskip("pyarrow").Table.from_pylist([row])
        pytest.importorskip("pyarrow.parquet").write_table(table, path)
    elif suffix == ".jsonl":
        path.write_text(json.dumps(row))
    else:
        with open(path, "w", newline="") as file:
            writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
            writer.writerows([row, row.values()])
    assert marked_words(path) == [["soup"]]


TOKENS = {"tokens": ["Ann", "founded", "Acme", "Ltd", "."]}
SENTENCE = {"sentence": "Ann founded Acme Ltd."}
NAMES = {"subj": "Ann", "obj": "Acme Ltd"}


def offsets(*numbers):
    return dict(zip(["subj_start", "subj_end", "obj_start", "obj_end"], numbers, strict=True))


@pytest.mark.parametrize("text", [TOKENS, SENTENCE, TOKENS | SENTENCE])
@pytest.mark.parametrize("numbers", [(0, 0, 2, 3), (0, 1, 2, 4), (1, 1, 3, 4), (0, 3, 12, 20)])
def test_the_named_words_decide_what_offsets_count(write, text, numbers):
    path = write("a.jsonl", json.dumps(text | NAMES | offsets(*numbers)))
    assert marked_words(path) == [["Ann", "Acme Ltd"]]


@pytest.mark.parametrize(
    "record",
    [
        TOKENS | offsets(0, 3, 12, 20),
        TOKENS | NAMES,
        {"token": TOKENS["tokens"], "h": {"name": "Ann Lee", "pos": [0, 1]}, "t": {"pos": [2, 4]}},
        SENTENCE
        | {"h": {"name": "Ann", "pos": [0, 3]}, "t": {"name": "Acme Ltd", "pos": [12, 20]}},
    ],
)
def test_other_objects_with_two_spans(write, record):
    path = write("a.txt", json.dumps(record | {"relation": "founder"}))
    assert (guess_task(path), marked_words(path)) == ("spans", [["Ann", "Acme Ltd"]])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (SENTENCE | offsets(0, 0, 2, 3), "may count characters.*or tokens.*'Acme Ltd'"),
        (TOKENS | {"start": 2, "end": 3}, "'Acme Ltd'.*end excluded.*'Acme'"),
        ({"tokens": list("abcdef")} | offsets(0, 1, 2, 3), "tokens.*or characters"),
        (TOKENS | NAMES | offsets(1, 2, 2, 3), "do not give 'Ann'"),
    ],
)
def test_a_doubt_about_offsets_is_named(write, record, message):
    with pytest.raises(InputError, match=f"a.jsonl:1: .*{message}"):
        marked_words(write("a.jsonl", json.dumps(record)))


@pytest.mark.parametrize(
    "span",
    [
        {"aspect": "soup", "start": 11, "end": 15},
        {"aspect": "soup", "start": 21, "end": 25},
        {"start": 11, "end": 15},
    ],
)
def test_offsets_as_javascript_or_bytes_count_them(write, span):
    path = write("a.jsonl", json.dumps({"text": "\U0001f600" * 5 + " soup, cold soup"} | span))
    assert [marked.spans for marked in marked_inputs(path)] == [[(6, 10)]]


@pytest.mark.parametrize("rest", ["X>>Y", "X >> Y", "X<<Y", "X<<Y and Z>>W", "[a[1]]", "[[3H]x"])
def test_marks_that_do_not_pair_up_are_text(rest):
    marked = read_marks(f"<< A >> inhibits [[ B ]] with {rest}")
    assert (marked.span_texts(), marked.text.endswith(rest)) == (["B", "A"], True)


@pytest.mark.parametrize(
    "content",
    [
        "text, start, end\n     The soup was, 9, 13",
        'text, start, end, id\n     The soup was, 9, 13, "a,b"',
        "start, end, text\n9, 13,      The soup was",
        'start, end, text\n9, 13, "     The soup was"',
        "text,start,end\nCafe\u0301 soup,5,9",
    ],
)
def test_padding_and_accents_shift_no_offset(write, content):
    assert marked_words(write("a.csv", content)) == [["soup"]]
