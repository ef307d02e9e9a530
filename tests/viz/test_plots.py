import pytest

import gtree
from gtree.graph import from_heads


@pytest.mark.filterwarnings("error::UserWarning")
def test_labels_stay_text_in_a_report_and_on_the_terminal(tmp_path, capfd):
    labels = ["\x1b[31m$\\oops$", "好"]
    graphs = [from_heads([-1], ["\x1b[2J"]).update({"label": label}) for label in labels * 3]
    model = gtree.train("classify", graphs, dev=graphs, hidden=2, epochs=1, progress=False)
    gtree.evaluate(model, graphs, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "\x1b" not in page + "".join(capfd.readouterr())
    assert ">\\x1b[31m$\\oops$</text>" in page
