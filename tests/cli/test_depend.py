import gtree


def test_one_command_goes_from_a_treebank_to_clauses_of_raw_text(run, samples, tmp_path):
    file, model = samples / "sentences.conllu", tmp_path / "model"
    quick = "--epochs", 1, "--parser-epochs", 1, "--folds", 1, "--hidden", 8
    assert (
        "dev.clauses.f1"
        in run("train", "slots", file, "--learn-parser", "--out", model, *quick).out
    )
    text = "The dog barked."
    assert run("predict", model, text, "--clauses", "--by", "rule").out.startswith(text + "\n")
    assert run("predict", model, text, "--by", "rule").out.startswith("root = ")
    assert "--by needs" in run("predict", model / "parser", text, "--by", "rule", status=1).err

    (tmp_path / "texts.txt").write_text("=It rained. We left.\n\n" + "Yes\n" * 300)
    (tmp_path / "found.conllu").write_text(
        run("predict", model / "parser", tmp_path / "texts.txt").out
    )
    trees = list(gtree.read_conllu(tmp_path / "found.conllu"))
    assert len({tree.conllu.split("\n")[0] for tree in trees}) == len(trees) == 302
    assert all(tree.root_mask.sum() == 1 for tree in trees)
    assert trees[0].words[0].startswith("=")
    assert "raw.las" in run("evaluate", model / "parser", file).out
