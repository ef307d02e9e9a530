import math
from fractions import Fraction

import pytest
import torch
from torch_geometric.data import Batch

import gtree
from gtree.expressions import evaluate
from gtree.io.tables.problems import make_problem
from gtree.nn import Decoded
from gtree.storage.saving import save
from gtree.tasks.solve.problems import (
    parse_problems,
    problem_types,
    quantities,
    template,
    type_of,
    with_twos,
)
from gtree.tasks.solve.scoring import choose, confidence_in, is_tree, with_prior
from gtree.tasks.solve.task import DECODERS
from gtree.tasks.solve.trace import stack_trace

SMALL = {"hidden": 32, "word_size": 16, "progress": False}
FORMS = {
    "Add {0} and {1}.": "{0} + {1}",
    "Take {0} from {1}.": "{1} - {0}",
    "What is left of {0} after {1}% is gone?": "{0} * (1 - {1}%)",
}


def problems(pairs):
    return [make_problem(t.format(*p), e.format(*p)) for p in pairs for t, e in FORMS.items()]


def trained(**settings):
    data = problems([(2, 9), (30, 40), (5, 12), (70, 80)])
    options = SMALL | {"epochs": 12, "batch_size": 4, "lr": 0.01, "average": 0.0, "dropout": 0.0}
    return gtree.train("solve", data, dev=data, **options | settings)


@pytest.fixture(scope="module")
def model(nlp):
    return trained(cpu=True)


@pytest.mark.parametrize("decoder", DECODERS)
def test_each_decoder_learns_and_carries_over_to_other_numbers(nlp, decoder, device):
    scores = trained(decoder=decoder, cpu=device == "cpu").evaluate(problems([(3, 8), (20, 50)]))
    assert (scores["answer_accuracy"], scores["equation_accuracy"], scores["invalid"]) == (1, 1, 0)


def test_answers_traces_and_pictures(model, tmp_path):
    text = "What is left of 60 after 25% is gone?"
    answer, blank, bare = model.predict([text, " ", "No number at all"], trace=True)
    assert (answer["equation"], answer["prefix"]) == ("60 * (1 - 25%)", "* 60 - 1 25%")
    assert (answer["answer"], model.describe(answer)) == (45.0, ["60 * (1 - 25%) = 45"])
    assert answer["steps"][3:] == [
        {"symbol": "1", "stack": ["*", "60", "-", "1"]},
        {"symbol": "25%", "stack": ["60 * (1 - 25%)"]},
    ]
    assert (blank["equation"], model.describe(blank)) == (None, ["-"])
    assert set(bare["prefix"].split()) <= {*"+-*/^", "1"}
    assert "= 45" in gtree.draw(text, model=model).text
    save(model, tmp_path / "model")
    assert gtree.load(tmp_path / "model").predict([text], trace=True) == [answer]


def test_an_answer_shows_the_numbers_that_were_read(model):
    (answer,) = model.predict(["Add hundred and ten, minus 3, $1.5k, 3万5千, 3 million and 1,5."])
    assert answer["numbers"] == ["110", "3", "1500", "35000", "3000000", "1", "5"]
    unused = answer | {"equation": "110 + 3", "prefix": "+ 110 3", "exact": "113"}
    assert model.describe(unused) == [
        "110 + 3 = 113",
        "numbers: 110, 3, 1500, 35000, 3000000, 1, 5",
    ]


def test_what_cannot_be_written_is_listed_and_counted(model, capsys):
    odd = make_problem("The area of a circle of radius 2?", "3.14 * 2 * 2").update(
        {"source": "odd:7"}
    )
    scores = model.evaluate([*problems([(3, 8)]), odd])
    assert "odd:7" in capsys.readouterr().err
    assert scores["answer_accuracy"] == scores["expressible"] == 0.75
    assert (scores["type.geometry.answer_accuracy"], scores["type.geometry.share"]) == (0, 0.25)
    assert (scores["operators.1.answer_accuracy"], scores["operators.2.answer_accuracy"]) == (
        1,
        0.5,
    )


def test_the_loss_after_eval_is_over_the_equations_that_can_be_written(model, monkeypatch):
    def loss(examples):
        return model.eval().loss(model(Batch.from_data_list(list(model.encode_examples(examples)))))

    usual, odd = problems([(3, 8)]), make_problem("Twice 2?", "3.14 * 2")
    expected = torch.stack([loss([problem]) for problem in usual]).mean()
    assert expected > 0
    assert loss(usual).requires_grad
    with torch.no_grad():
        torch.testing.assert_close(loss([odd, *usual]), expected)
    assert loss([odd]) == 0
    monkeypatch.setattr(model.decoder, "loss", None)  # Scoring must not need it.
    assert model.evaluate(usual)["answer_accuracy"] == 1


def test_equal_numbers_make_equal_equations(model):
    assert model.evaluate([make_problem("Add 4 and 4.", "4 + 4")])["equation_accuracy"] == 1


def test_too_many_numbers_are_refused(model):
    with pytest.raises(ValueError, match="characters and 100 numbers"):
        model.predict(["7, " * 101])


def test_a_parse_has_one_word_for_each_number(nlp):
    (data,) = parse_problems(
        ["One cat eats two thirds of 1,200g, 88 or 12.5% (3/4)."], "en_core_web_sm"
    )
    assert data.literals == ["(2/3)", "1200", "88", "12.5%", "(3/4)"]
    assert {data.words[place] for place in data.places} == {"88"}
    assert evaluate(" + ".join(data.literals)) == 1288 + Fraction(37, 24)


def test_chinese_numerals_count_only_where_digits_are_few():
    assert [n.value for n in quantities("两地相距120千米，行了3小时")] == [120, 3]
    assert [n.value for n in quantities("有十二个苹果，吃了两个")] == [12, 2]
    assert [n.value for n in quantities("每小时4千米，走两个半小时")] == [4, 2.5]


def test_a_word_beside_digits_is_a_unit_unless_it_goes_on_with_the_number():
    assert [n.value for n in quantities("3 million, 3万, 8折, 零下5度")] == [3_000_000, 3, 8, 5]
    asked = quantities("She has 2 million eggs and 3 thousand hens. How many million are left?")
    assert [n.value for n in asked] == [2, 3000]
    assert [n.value for n in quantities("It is minus 3 for 2 and a quarter days")] == [-3, 2.25]


def test_templates_point_at_numbers_and_fractions():
    assert template("80*(1-(1/4))/3.14", ["(1/4)", "80"]) == ["/", "*", 1, "-", "1", 0, "3.14"]
    assert template("(1+80)*1/4", ["(1/4)", "80"]) == ["*", "+", "1", 1, 0]
    assert template("8/2+0.5", ["8", "2", "50%"]) == ["+", "/", 0, 1, 2]


def test_types_go_by_keywords():
    texts = "圆柱的体积是多少", "What is its Area?", "每本5元", "In some areas"
    assert [list(problem_types())[type_of(t)] for t in texts] == [
        "geometry",
        "geometry",
        "money",
        "other",
    ]


def test_a_stack_machines_trace_is_in_postfix_order():
    steps = stack_trace(["-", "+", "47", "40", "25"], postfix=True)
    assert [step["symbol"] for step in steps] == ["47", "40", "+", "25", "-"]
    assert [step["stack"] for step in steps[3:]] == [["47 + 40", "25"], ["47 + 40 - 25"]]


def test_trees_of_one_value_pool_their_probability_and_odd_values_come_last():
    trees = [Decoded([i], math.log(p)) for i, p in enumerate((0.4, 0.35, 0.25))]
    assert choose(trees, [1, 2, 2], negative=False) == trees[1]
    assert choose(trees, [None, -2, 2], negative=False) == trees[2]
    assert choose(trees, [None, -2, 2], negative=True) == trees[1]
    assert [is_tree(list(t)) for t in ("+12", "+1", "12", "1+2", "")] == [True] + [False] * 4


def test_a_prior_weighs_values_by_their_kind():
    trees = [Decoded([i], math.log(p)) for i, p in enumerate((0.6, 0.3, 0.1))]
    values = [Fraction(1, 3), Fraction(5, 2), Fraction(4)]
    for kinds, best, confidence in [
        ({}, 0, 0.6),
        ({"whole": 4}, 0, 0.6 / 1.4),
        ({"whole": 6}, 2, 0.7 / 1.6),
        ({"decimal": 2}, 1, 0.9 / 1.6),
    ]:
        weighed = with_prior(trees, trees, lambda tree: values[tree.symbols[0]], kinds)
        ordered = [values[tree.symbols[0]] for tree in weighed]
        chosen = choose(weighed, ordered, negative=False)
        assert chosen.symbols == [best]
        assert confidence_in(chosen, weighed, ordered) == pytest.approx(confidence)


def test_a_saved_solver_with_a_prior_prefers_answers_like_those_of_training(nlp, tmp_path):
    barely = {"epochs": 1, "lr": 1e-6, "beam": 30, "cpu": True}
    trained(out=tmp_path, answer_prior=True, **barely)
    plain, biased = trained(**barely), gtree.load(tmp_path)
    assert biased.head["kinds"] == {"decimal": 2, "whole": 10}
    texts = [f"Add {n}.25 and {n}.75." for n in range(3, 9)]
    whole = [sum(a["answer"] % 1 == 0 for a in m.predict(texts)) for m in (plain, biased)]
    assert whole[0] < whole[1]
    for answer in biased.predict(texts, best=3):
        assert answer["equations"][0]["equation"] == answer["equation"]


def test_the_best_equations_have_probabilities_and_each_steps_value(model):
    (answer,) = model.predict(["What is left of 60 after 25% is gone?"], best=3)
    first, *_ = equations = answer["equations"]
    assert first["work"] == ["1 - 0.25 = 0.75", "60 * 0.75 = 45"]
    shares = [own["probability"] for own in equations]
    assert (len(shares), shares) == (3, sorted(shares, reverse=True))
    assert sum(shares) <= 1
    assert first["probability"] <= answer["confidence"] + 1e-6 <= 1 + 1e-6
    scores = model.evaluate(problems([(3, 8), (20, 50)]))
    groups = [v for k, v in scores.items() if k.startswith("confidence") and k.endswith("share")]
    assert sum(groups) == pytest.approx(1)


def test_it_can_halve_and_square_although_no_training_equation_does(model):
    new = [make_problem("Half of 8.", "8 / 2"), make_problem("The square of 9.", "9 ^ 2")]
    assert model.evaluate(new)["expressible"] == 1
    assert trained(epochs=1, extra_constants="").evaluate(new)["expressible"] == 0


def test_equations_that_avoid_a_2_are_learned_with_one():
    assert with_twos(template("3.14*5*5/(1+1)", ["5"]), ["5"]) == ["/", "*", "*", "3.14", 0, 0, "2"]
    assert with_twos(template("(7-3)+(7-3)+3*3", ["7", "3"]), ["7", "3"]) == [
        *("+", "*", "-", 0, 1, "2", "^", 1, "2")
    ]
    assert with_twos(template("5+5", ["5", "5"]), ["5", "5"]) == ["+", 0, 0]
