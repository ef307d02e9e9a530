import json

import pytest

import gtree
from gtree.io.tables.problems import make_problem, read_problems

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
        ("a.csv", "text,equation\na,1+1\nb,x*x=6", r"a.csv:3: .* cannot be rearranged"),
        ("a.csv", "text,equation\na,1/0", r":2: .* has no value"),
        ("a.csv", "text,equation\na,1+2=9", ":2: the sides .* are not equal"),
        ("a.csv", "problem,question,equation\n1,a,1", "both a 'problem' and a 'question'"),
        ("a.csv", "text,equation\n,1", ":2: the text is empty"),
        ("a.csv", "text;equation;answer\na;1;2,5", ":2: the answer '2,5' is not one number"),
        ("a.csv", "text,numbers,equation\nnumber1,4,4", ":2: number1 is not among the 1"),
        ("a.csv", "text,label\na,1", "'equation'.*--label-column"),
        ("a.csv", "text,equation\n", "holds no examples"),
        ("a.json", '[\n{"text": "a",\n"equation": }]', ":3: expected JSON objects"),
        ("a.ptb", "(N a)", "learns from a table"),
    ],
)
def test_faults_are_named(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        list(read_problems(write(name, content)))


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("3 million", "3000000"),
        ("-$5", "-5"),
        ("$1,200", "1200"),
        ("1E-05", "0.00001"),
        ("2-1/2", "2.5"),
        ("1 000", "1000"),
        ("$1.5k", "1500"),
        ("minus 3", "-3"),
    ],
)
def test_answers_as_people_write_them(answer, value):
    assert make_problem("a", "1", answer).answer == value


def test_the_side_with_operators_is_the_equation():
    assert make_problem("a", "1/3=0.333").equation == "1/3"


def test_odd_rows_are_noted(write, capsys):
    assert (
        len(list(read_problems(write("a.csv", "text,equation,answer\na,5+3,9\nb,5 x 3,15")))) == 2
    )
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith("do not give their rows' answers, on the lines 2.")
    assert second.endswith("cannot be read, on the lines 3.")


@pytest.mark.parametrize("equation", ["3×x＝15", "2 (x+1) = 12", "x²=25", "x(1/2)=2.5"])
def test_equations_as_people_type_them(equation):
    assert make_problem("a", equation).answer == "5"
