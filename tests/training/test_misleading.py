"""Runs that would look fine and not be."""

import json
import random
from collections import Counter

import pytest
import torch
from safetensors import SafetensorError
from torch.testing import assert_close

import gtree
from gtree.graph import TreeLoader, from_heads
from gtree.storage import folder
from gtree.tasks import TASKS
from gtree.tasks.labels import label_key
from gtree.training import Settings, selection
from gtree.training.average import Average
from gtree.training.settings import choose_settings
from gtree.training.splitting import hold_out
from gtree.training.trainer import Trainer

SMALL = {"hidden": 8, "word_size": 8, "epochs": 2, "progress": False, "cpu": True}


def example(word, label, filler="it"):
    return from_heads([1, -1], [filler, word], ["PRON", "ADJ"]).update({"label": label})


def examples(good="1", bad="0", count=12):
    return [example(w, y, f"w{n}") for n in range(count) for w, y in (("good", good), ("bad", bad))]


def train(data, task="classify", **more):
    return gtree.train(task, data, **SMALL | more)


@pytest.mark.parametrize("spelling", ["1.0", "1.00", "+1", "1.", "1,0", "1.000000e+00", "１"])
def test_a_whole_number_is_one_label_however_it_is_written(spelling):
    assert label_key(spelling) == "1"


def test_numbers_are_the_same_classes_in_another_file_or_mixed_in_one(caplog):
    for data, dev in ((examples(), examples("1.0", "0.0")), (examples() + examples("1.0"), None)):
        model = train(data, dev=dev, epochs=6)
        assert model.labels == ["0", "1"]
        assert model.record["metrics"]["dev.root_accuracy"] == 1
    assert "'1.0' is read as '1'" in caplog.text
    assert model.evaluate(examples("01", "0.00"))["root_accuracy"] == 1
    model = train(examples("0.5", "0.25"), dev=examples("0.50", ".25"), verbatim_labels=True)
    assert model.labels == ["0.25", "0.5"]


def test_codes_that_are_the_same_number_stay_apart(caplog):
    assert train(examples("1.1", "1.10")).labels == ["1.1", "1.10"]
    assert "two classes" in caplog.text


@pytest.mark.parametrize("task", ["classify", "tag"])
def test_dev_data_without_a_training_label_is_refused(task):
    dev = [d.update({"tags": ["PRP", "JJ"]}) for d in examples("positive", "negative")]
    message = "'neg', 'pos'.*'negative', 'positive'" if task == "classify" else "'PRON'.*'PRP'"
    options = {"trees": "gold"} if task == "tag" else {}
    with pytest.raises(ValueError, match=message):
        train(examples("pos", "neg"), task, dev=dev, **options)


def test_some_new_dev_labels_count_as_wrong(caplog, tmp_path):
    dev = [*examples("pos", "neg", 2), example("good", "meh")]
    train(examples("pos", "neg"), dev=dev, epochs=6, batch_size=4, out=tmp_path)
    assert "'meh' do not occur in training" in caplog.text
    model = gtree.load(tmp_path)
    assert model.evaluate(dev)["root_accuracy"] == 0.8
    assert list(model.predict(dev[:1])[0]["probabilities"]) == ["neg", "pos"]


@pytest.mark.parametrize("seed", range(8))
def test_the_dev_split_has_each_label_and_keeps_repeats_together(seed):
    data = [example(f"c{n % 150}", "common") for n in range(300)]
    data += [example(f"r{n}", "rare") for n in range(6)] + [example("x", "lone")]
    random.Random(seed).shuffle(data)
    kept, held = hold_out(data, 0.1, seed, stratified=True)
    assert Counter(d.label for d in held) == {"common": 30, "rare": 1}
    assert len(kept) == 276
    assert not {d.words[1] for d in kept} & {d.words[1] for d in held}


def test_a_split_is_found_when_every_text_or_label_is_alike_or_unique():
    for data in (examples(count=1)[:1] * 9, [example(f"w{n}", str(n)) for n in range(9)]):
        assert list(map(len, hold_out(data, 0.1, 0, stratified=True))) == [6, 3]


def test_a_rare_label_gets_a_note_and_the_score_of_one_label(caplog):
    data = [example(f"w{n}", "rare" if n < 6 else "common") for n in range(306)]
    record = train(data).record
    assert record["always"]["label"] == "common"
    assert record["always"]["accuracy"] == pytest.approx(30 / 31)
    assert record["metrics"]["dev.root_accuracy"] < 1
    assert "imbalanced" in caplog.text
    assert "no more accurate than always 'common'" in caplog.text


def test_among_tied_epochs_the_lowest_dev_loss_wins():
    dev, losses = examples(count=2), []

    def watch(model, _):
        losses.append(selection.mean_loss(model, model.encode_examples(dev)))

    model = train(examples(), dev=dev, epochs=6, watch=watch)
    tied = [h["epoch"] for h in model.record["history"] if h["dev.root_accuracy"] == 1]
    assert len(losses) == 6
    assert model.record["best_epoch"] == min(tied, key=lambda e: losses[e - 1]) > tied[0]
    patient = train(examples(), dev=dev, epochs=9, patience=2).record["history"]
    assert len(patient) == tied[0] + 2


@pytest.mark.parametrize(
    "settings",
    [
        {"pair_column": "b"},
        {"heads": 8},
        {"recurrent_dropout": 0.1, "layer": "dag"},
        {"steady_epochs": 3},
        {"word_lr": 0.3, "freeze": True},
        {"encoder_lr": 0.1},
        {"encoding": "cp1252"},
        {"dev_share": 0.3, "dev": examples()},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_without_effect_is_named(settings, caplog):
    train(examples(), epochs=1, **settings)
    notes = [line for line in caplog.messages if "no effect" in line]
    assert [f"'{next(iter(settings))}'" in note for note in notes] == [True]


@pytest.mark.parametrize("task", ["game", "regress", "slots", "solve"])
def test_another_optimiser_does_not_get_the_rate_meant_for_adam(task):
    usual = choose_settings(TASKS[task], {})
    assert usual.optimizer == "adam"
    assert choose_settings(TASKS[task], {"optimizer": "adam"}).lr == usual.lr
    assert choose_settings(TASKS[task], {"optimizer": "sgd"}).lr == Settings.lr
    assert choose_settings(TASKS[task], {"optimizer": "sgd", "lr": 0.3}).lr == 0.3


def test_a_second_run_into_one_folder_is_refused_at_once(tmp_path):
    refusals = []

    def second(_):
        with pytest.raises(ValueError, match="Another run is writing") as refusal:
            train("no-such-file.csv", out=tmp_path / "model", overwrite=True)
        refusals.append(refusal)

    train(examples(), out=tmp_path / "model", on_epoch=second)
    assert len(refusals) == 2
    assert not list((tmp_path / "model").glob(".*"))
    with pytest.raises(ValueError, match="neither a file"):
        train("no-such-file.csv", out=tmp_path / "a" / "b")
    assert not (tmp_path / "a").exists()


def test_a_full_disk_gives_one_message_and_leaves_the_old_model(tmp_path, monkeypatch):
    before = train(examples(), out=tmp_path).predict(examples())

    def full(*_):
        raise SafetensorError("I/O error: No space left on device")

    monkeypatch.setattr(folder, "save_model", full)
    with pytest.raises(OSError, match=r"cannot be saved.*No space left"):
        train(examples("a", "b"), out=tmp_path, overwrite=True)
    assert gtree.load(tmp_path).predict(examples()) == before


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("vocabulary.json", ["words"]),
        ("model.json", ["head", "labels"]),
        ("model.json", ["encoder", "node_features", 0, "values"]),
    ],
)
def test_an_edited_list_is_noticed_but_a_new_layout_is_not(tmp_path, name, keys):
    before = train(examples(), out=tmp_path, features="tag").predict(examples())
    content = part = json.loads((tmp_path / name).read_text())
    (tmp_path / name).write_text(json.dumps(content, indent=7, sort_keys=True), newline="\r\n")
    assert gtree.load(tmp_path).predict(examples()) == before
    for key in keys:
        part = part[key]
    part.reverse()
    (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(ValueError, match=f"damaged.*{name}.*changed"):
        gtree.load(tmp_path)


@pytest.mark.parametrize("task", ["classify", "tag", "slots"])
def test_the_loss_is_there_after_eval(task, samples):
    data = examples() if task == "classify" else samples / "sentences.conllu"
    model = train(data, task, **{} if task == "classify" else {"trees": "gold"})
    encoded = model.encode_examples(data if task == "classify" else model.stream(data, ""))
    loss = model.loss(model(next(iter(TreeLoader(encoded, 4)))))
    loss.backward()
    assert not model.training
    assert loss.dim() == 0
    assert loss > 0


@pytest.mark.parametrize("clip", [0, 0.1])
def test_with_a_loss_scale_every_optimiser_gets_its_true_gradient(clip, tmp_path):
    settings = Settings(optimizer="sgd", word_optimizer="sgd", clip=clip, cpu=True)
    train(examples(), out=tmp_path, input_dropout=0)
    weights = []
    for scaler in (None, torch.amp.GradScaler("cpu", growth_interval=1)):
        model = gtree.load(tmp_path)
        trainer = Trainer(model, model.encode_examples(examples()), settings)
        trainer.processes.accelerator.scaler = scaler
        trainer.epoch()
        weights.append(model.state_dict())
    assert scaler.get_scale() == 2 * 65536
    assert_close(*weights)


def test_the_average_is_taken_off_after_an_error():
    weight = torch.zeros(2)
    average = Average([weight], [], 0.9)
    weight += 1
    with pytest.raises(KeyError), average.applied():
        raise KeyError
    assert weight.tolist() == [1, 1]


@pytest.mark.parametrize("layer", ["child-sum", "n-ary"])
def test_a_subgraph_gets_its_roots_again(layer):
    def cut(word, label):
        whole = from_heads([1, 2, -1, 2], ["very", word, "is", "it"]).update({"label": label})
        return whole.subgraph(torch.tensor([0, 1, 3]))

    def built(word, label):
        return from_heads([1, -1, -1], ["very", word, "it"]).update({"label": label})

    both = [[make("good", "a"), make("bad", "b")] * 5 for make in (cut, built)]
    models = [train(data, layer=layer, dev=data) for data in both]
    assert_close(*(model.state_dict() for model in models))
    assert models[0].parse(both[0])[0].root_mask.tolist() == [False, True, True]
