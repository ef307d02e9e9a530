"""The examples, and the code in the README, the manual and the data cards, all run."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from gtree.cli import main
from gtree.io import FORMATS
from gtree.tasks import LAYERS, TASKS
from gtree.training import RECIPES
from gtree.training.data import NAMED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("datasets/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

EXAMPLES = {
    "between_gat_layers.py": r"Test accuracy: 0\.[7-9]",
    "explain_arcs.py": r"negative\n(.*\n)?0\.[5-9]\d  terrible -> ",
    "label_phrases.py": r"\d +the actors are wonderful\n",
    "own_cell.py": r"Last loss: 0\.0",
    "own_task.py": r"'accuracy': (0\.9|1\.0)",
    "search_settings.py": r"Best dev macro-F1: 0\.[89].*Pruned: [1-9]",
    "similar_programs.py": r"bisect_left:\n[01]\.\d\d  bisect_right\n",
    "python_syntax_trees.py": r"Accuracy on new expressions: (0\.9|1\.0)",
    "with_lightning.py": r"Test accuracy: 0\.[7-9]",
    "own_training_loop.py": r"Test accuracy: 0\.[7-9]",
    "train_save_predict.py": r"positive The curry.*\nnegative What",
}


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_samples(tmp_path, samples, monkeypatch):
    shutil.copytree(samples, tmp_path / "datasets" / "samples")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for registry in (TASKS, LAYERS, NAMED, FORMATS):  # A page may register things.
        monkeypatch.setattr(registry, "_entries", dict(registry))
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.parametrize(
    "path", [ROOT / "examples" / name for name in EXAMPLES], ids=lambda path: path.name
)
def test_example(path, nlp, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(EXAMPLES[path.name], capsys.readouterr().out)


def test_every_example_is_run_here_or_with_the_exports():
    assert {path.name for path in ROOT.glob("examples/*.py")} == {*EXAMPLES, "onnx_from_text.py"}


def run_command(line, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[:2] == ["gtree", "reproduce"] and words[2:]:
        assert words[2] in RECIPES  # A whole experiment takes too long for a test.
    elif words[:1] == ["gtree"]:
        words += ["--help"] * (words[1] == "compare" and words[2] in NAMED)  # Only reads its flags.
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == 0, line


@every_page
def test_the_code_runs_and_prints_what_its_comments_say(page, nlp, request, monkeypatch, capsys):
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S):
        if re.search(r"\b(SST|SICK|UD|CRAFT|GUM|Math23K)\(", code):
            request.getfixturevalue("real_data")
        if language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line, monkeypatch)
            continue
        capsys.readouterr()
        exec(compile(code, str(page), "exec"), names)
        printed = capsys.readouterr().out.splitlines()
        for promised in re.findall(r"^print\(.*\)  # (.*)", code, re.M):
            assert promised in printed


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
