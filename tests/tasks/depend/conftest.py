import pytest

import gtree

QUICK = {"bilstm": 24, "hidden": 24, "word_size": 16, "bilstm_layers": 1, "lr": 0.01}
QUICK |= {"batch_size": 8, "average": 0.0, "dropout": 0.0, "progress": False}


def block(*rows):
    """From rows of an id, a form, a tag, a head and a relation. A form's ~ means no space after."""
    lines = []
    for row in rows:
        number, form, tag, head, relation = [*row.split(), "_", "_", "_"][:5]
        misc = "SpaceAfter=No" if form.endswith("~") else "_"
        lines.append(f"{number}\t{form.rstrip('~')}\t_\t{tag}\t_\t_\t{head}\t{relation}\t_\t{misc}")
    return "\n".join(lines) + "\n\n"


@pytest.fixture(scope="session", name="block")
def _block():
    return block


@pytest.fixture(scope="session")
def quick():
    return QUICK


@pytest.fixture(scope="session")
def spanish(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spanish")
    blocks = (
        block(
            *(f"1 {who} PROPN 2 nsubj", f"2 {verb} VERB 0 root", "3-4 del", "3 de ADP 5 case"),
            *("4 el DET 5 det", f"5 {place}~ NOUN 2 obl", "6 . PUNCT 2 punct"),
        )
        for who in ("Ana", "Luis", "Marta")
        for verb in ("viene", "sale", "habla")
        for place in ("mar", "campo", "norte")
    )
    (folder / "es_tiny-ud-train.conllu").write_text("".join(blocks))
    gtree.train(
        "depend", folder / "es_tiny-ud-train.conllu", out=folder / "model", epochs=8, **QUICK
    )
    return folder / "model"


@pytest.fixture(scope="session")
def chinese(tmp_path_factory):
    """Its treebank does not say where spaces stand."""
    folder = tmp_path_factory.mktemp("chinese")
    blocks = (
        block(
            *(f"1 {who} NOUN 3 nsubj", f"2 {adverb} ADV 3 advmod", f"3 {verb} VERB 0 root"),
            *(f"4 {what} NOUN 3 obj", "5 。 PUNCT 3 punct"),
        )
        for who in ("老師", "我", "小朋友")
        for adverb in ("不", "常常")
        for verb in ("喜歡", "買")
        for what in ("蘋果", "書", "巧克力")
    )
    (folder / "tiny.conllu").write_text("".join(blocks), encoding="utf-8")
    gtree.train("depend", folder / "tiny.conllu", out=folder / "model", epochs=10, **QUICK)
    return folder / "model"
