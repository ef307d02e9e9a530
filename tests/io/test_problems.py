import json

import pytest

import gtree
from gtree.io.problems import read_problems

RECORD = {"id": "1", "original_text": "Add 5 and 3.", "equation": "x=5+3", "ans": "8"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,equation\nAdd 5 and 3.,5+3"),
        ("a.csv", "\ufeffSums\r\nProblem;Formula;Answer\r\n\r\nAdd 5 and 3.;5+3=8;8 (apples)\r\n"),
        (
            "a.csv",
            "Question,Numbers,Equation,Body\n"
            "Add number0 and number1.,5.0 3,+ number0 number1,Add number0",
        ),
        ("a.json", json.dumps([RECORD])),
        ("a.json", json.dumps([RECORD], indent=4)),
        ("a.json", json.dumps(RECORD, indent=4)),
        ("a.json", json.dumps(RECORD)),
        ("a.json", '[{"Body": "Add 5", "Question": "and 3.", "Equation": "5 + 3", "Answer": 8.0}]'),
    ],
)
def test_each_form_gives_the_same_problem(write, name, content):
    (problem,) = read_problems(write(name, content))
    assert (problem.text, problem.equation.replace(" ", ""), problem.answer) == (
        "Add 5 and 3.",
        "5+3",
        "8",
    )


def test_json_objects_keep_their_lines_and_an_answer_saves_an_unreadable_equation(write):
    other = RECORD | {"equation": "x=80千米/小时", "ans": "7((2)/(3))"}
    text = "\n".join(json.dumps(record, indent=4) for record in (RECORD, other))
    _, second = read_problems(write("a.json", text))
    assert (second.equation, second.answer, second.source[-8:]) == ("", "23/3", "a.json:7")


def test_columns_may_be_named(write):
    file = gtree.File(
        write("a.csv", "q,e\nAdd 5 and 3.,5+3"), columns={"text": ["q"], "equation": ["e"]}
    )
    assert next(read_problems(file)).answer == "8"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,equation\na,1+1\nb,2*x=6", r"a.csv:3: .* not an expression"),
        ("a.csv", "text,equation\na,1/0", r":2: .* has no value"),
        ("a.csv", "text,equation\n,1", ":2: the text is empty"),
        ("a.csv", "text;equation;answer\na;1;2,5", ":2: the answer '2,5' is not one number"),
        ("a.csv", "text,numbers,equation\nnumber1,4,4", ":2: number1 is not among the 1"),
        ("a.csv", "text,label\na,1", "'equation'.*--label-column"),
        ("a.csv", "text,equation\n", "holds no examples"),
        ("a.json", '[\n{"text": "a",\n"equation": }]', ":3: expected JSON objects"),
        ("a.ptb", "(N a)", "from a table"),
    ],
)
def test_faults_are_named(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        list(read_problems(write(name, content)))
