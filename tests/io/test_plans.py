import csv
import io
import json

import pytest

import gtree
from gtree.datasets import load_plans
from gtree.datasets.plans import FILE
from gtree.io import InputError, read_lines
from gtree.io.check import check
from gtree.io.formats import Reading, read_examples
from gtree.io.graphs.fields import Fields

PLANS = [json.loads(text) for line, text in read_lines(FILE) if line <= 3]
AFTER_A_RUN = "Actual", "Rows Removed", "Execution", "Sort Method", "Sort Space", "Peak", "Hash B"


def timed(path):
    return list(read_examples(path, Reading("regress", "")))


def printed(plan):
    return json.dumps([{k: v for k, v in plan.items() if k != "Query Text"}], indent=2)


def framed(head, left, more, right, foot):
    def one(plan):
        *lines, last = printed(plan).split("\n")
        rows = [f"{left}{line:<150}{more}{right}" for line in lines] + [f"{left}{last} {right}"]
        return "\n".join([head, *rows, foot, ""])

    return "".join(map(one, PLANS))


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def unrun(value):
    if isinstance(value, dict):
        return {k: unrun(v) for k, v in value.items() if not k.startswith(AFTER_A_RUN)}
    return list(map(unrun, value)) if isinstance(value, list) else value


FILES = {
    "aligned.txt": framed("   QUERY PLAN   \n------------", " ", "+", "", "(1 row)\n"),
    "windows.out": "\ufeff" + framed("QUERY PLAN", " ", "+", "", "(1 Zeile)").replace("\n", "\r\n"),
    "expanded.txt": framed("-[ RECORD 1 ]----", "QUERY PLAN | ", "+", "", ""),
    "boxed.txt": framed("┌───┐\n│ QUERY PLAN │\n├───┤", "│ ", "↵", "│", "└───┘\n(1 row)"),
    "bare.json": "\n".join(map(printed, PLANS)),
    "lines.jsonl": "".join(f"{json.dumps([plan])}\n" for plan in PLANS),
    "array.json": json.dumps([[plan] for plan in PLANS]),
    "indented.json": json.dumps(PLANS, indent=1),
    "wrapped.jsonl": "".join(f"{json.dumps({'text': 'q', 'plan': [p]})}\n" for p in PLANS),
    "strings.jsonl": "".join(f"{json.dumps({'QUERY PLAN': printed(p)})}\n" for p in PLANS),
    "psql.csv": as_csv([cell] for plan in PLANS for cell in ("QUERY PLAN", printed(plan))),
    "table.csv": as_csv([("sql", "plan"), *(("q", printed(plan)) for plan in PLANS)]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_plans_gives_the_same(write, name, caplog):
    graphs, expected = timed(write(name, FILES[name])), load_plans()[:3]
    assert [(g.fields, g.y) for g in graphs] == [(g.fields, g.y) for g in expected]
    assert "skipped" not in caplog.text


def test_the_sample_is_what_psql_printed(samples):
    graphs = timed(samples / "plans.txt")
    assert (len(graphs), graphs[0].words[:2]) == (12, ["Sort", "Hash Join"])


@pytest.mark.parametrize("plan", PLANS)
def test_nothing_from_a_run_is_read(plan):
    newer = {**plan, "Plan": plan["Plan"] | {"Some Future Counter": 7}}
    assert unrun(plan) != plan
    assert gtree.from_json([newer]).fields == gtree.from_json([unrun(plan)]).fields
    assert float(gtree.from_json([plan]).y) == pytest.approx(plan["Execution Time"])
    assert "y" not in gtree.from_json([unrun(plan)])


def test_conditions_are_counted_without_their_strings():
    step = {"Node Type": "Seq Scan", "Filter": "((a ~~ 'x AND y') OR (b = 1))"}
    step |= {"Startup Cost": 0, "Total Cost": 9, "Plan Rows": 1, "Plan Width": 4}
    (row,) = Fields.of(gtree.from_json({"Plan": step})).nodes
    assert (row["Filter Terms"], row["Pattern Matches"], row["Own Cost"]) == (2, 1, 9)


def test_a_plan_that_is_cut_short_spoils_no_other(write, caplog):
    cut = "\n".join(printed(PLANS[0]).split("\n")[:6])
    summary = check([write("a.txt", f"SET\n{cut}\n{printed(PLANS[1])}\n")])
    assert (summary["trees"], [fault["line"] for fault in summary["faults"]]) == (1, [7])
    assert "such as line 1, 'SET'" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (printed(unrun(PLANS[0])), ":2: .*Run EXPLAIN with ANALYZE"),
        ('[{"Plan": {"Node Type": "Result"}}]', ":1: .*without COSTS OFF"),
        (" Result  (cost=0.00..0.01 rows=1 width=4)\n", "FORMAT JSON"),
    ],
)
def test_an_error_says_how_to_run_explain(write, text, cause):
    with pytest.raises(InputError, match=cause):
        timed(write("a.txt", text))


def test_a_record_around_a_plan_may_have_a_label(write):
    rows = "".join(json.dumps({"plan": [plan], "label": "slow"}) + "\n" for plan in PLANS)
    path = write("a.jsonl", rows)
    assert [g.label for g in read_examples(path, Reading("classify", ""))] == ["slow"] * 3
    assert [g.y for g in timed(path)] == [g.y for g in load_plans()[:3]]


def test_the_data_set_has_its_splits_and_a_baseline():
    splits = [load_plans(split) for split in ("train", "dev", "test")]
    assert list(map(len, splits)) == [340, 60, 100]
    assert len({data.source for split in splits for data in split}) == 500
    errors = sorted(float(max(g.y / g.graph_baseline, g.graph_baseline / g.y)) for g in splits[2])
    assert errors[50] == pytest.approx(1.86, abs=0.03)
