import pytest

from gtree.io.formats import FORMATS, recognized

ROW = "1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_\n"


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("conllu", f"# generator = UDPipe 2\n# udpipe_model = english\n{ROW}"),
        ("conllu", f"# label = good\n\n{ROW}"),
        ("conllu", "# made by hand\n# global.columns = FORM UPOS\nHi\tINTJ\n"),
        ("conllu", "1\tHi\thi\tUH\tO\t0\tROOT\n"),
        ("conllu", ROW.replace("\t", " ")),
        ("brackets", "( (S\n    (NP (NN Rain))))\n"),
        ("brackets", "(ROOT (S (NP\n(NN Rain))))\n"),
        ("brackets", "( S ( NP ( NN Rain ) ) )\n"),
        ("brackets", "(UH Hi)\n(S (NN Rain))\n"),
        ("brackets", "# generator = a parser (v2\n\u00a0(S (NN Rain))\n"),
        ("lines", "#winning all day\nIt rained.\n"),
        ("lines", "(Reuters) It rained (a lot).\n(AP) It did not.\n"),
        ("lines", "(Laughter and applause)\n(Music)\n"),
        ("lines", "1 of the 9 best films 2 see in town\n"),
        ("lines", ""),
    ],
)
def test_a_txt_file_is_known_by_its_first_lines(write, kind, text):
    assert (recognized(write("a.txt", text)) or FORMATS["lines"]) is FORMATS[kind]
