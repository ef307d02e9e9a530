import json
import shutil

import pytest
import torch
from torch.nn.functional import layer_norm
from torch.testing import assert_close

import gtree
from gtree.datasets import load_reviews
from gtree.encoders.features import PIECES
from gtree.graph import from_heads, join_pair
from gtree.nn import PretrainedEncoder
from gtree.transforms import Binarize

SMALL = {"hidden": 8, "epochs": 2, "progress": False, "cpu": True}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A BERT that spells every word, and reads 12 pieces at a time."""
    transformers = pytest.importorskip("transformers")
    folder, letters = tmp_path_factory.mktemp("bert"), "abcdefghijklmnopqrstuvwxyz'[]"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    torch.manual_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return str(folder)


def flat(*words):
    return from_heads([-1] + [0] * (len(words) - 1), words)


def features(encoder, *graphs):
    encoded = list(map(encoder.encode, graphs))
    return encoder(*(torch.cat([data[key] for data in encoded]) for key in PIECES))


def by_the_library(encoder, words):
    given = encoder.tokenizer(words, is_split_into_words=True, return_tensors="pt")
    return layer_norm(encoder.model(**given).last_hidden_state[0, 1:-1], [8])


def test_pieces_pool_to_the_given_words(tiny):
    encoder, words = PretrainedEncoder(tiny), ["I", "can't", "pay"]
    expected = [part.mean(0) for part in by_the_library(encoder, words).split([1, 5, 3])]
    x = features(encoder, Binarize()(flat(*words)), flat("a"))
    assert_close(x[:3], torch.stack(expected))
    assert not x[3:5].any()


def test_texts_and_the_sides_of_a_pair_are_read_apart(tiny):
    encoder, left, right = PretrainedEncoder(tiny), flat("a", "\u200b", "[SEP]"), flat("dog")
    alone = torch.cat([features(encoder, left), features(encoder, right)])
    assert alone.any(1).all()
    assert encoder.tokenizer.sep_token_id not in encoder.encode(left).piece_id
    assert_close(features(encoder, join_pair(left, right), from_heads([], [])), alone)


def test_a_long_text_is_read_in_windows_that_overlap(tiny):
    encoder, words = PretrainedEncoder(tiny), list("thequickbrownfoxjumps")
    x = features(encoder, flat(*words))
    assert_close(x[:6], by_the_library(encoder, words[:12])[:6])
    assert_close(x[6:12], by_the_library(encoder, words[3:15])[3:9])
    assert_close(x[12:], by_the_library(encoder, words[9:])[3:])


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_trained_model_holds_its_encoder(tiny, tmp_path, fine_tune):
    reviews, source = load_reviews(), shutil.copytree(tiny, tmp_path / "bert")
    options = {"encoder": source, "fine_tune": fine_tune, "out": tmp_path / "model", **SMALL}
    model = gtree.train("classify", reviews["train"][:30], dev=reviews["dev"][:20], **options)
    shutil.rmtree(source)
    loaded = gtree.load(tmp_path / "model")
    answers = loaded.predict(reviews["dev"][:20])
    assert answers == model.predict(reviews["dev"][:20])
    right = sum(a["label"] == d.label for a, d in zip(answers, reviews["dev"], strict=False))
    assert right / 20 == model.record["metrics"]["dev.root_accuracy"]
    assert (
        loaded.encoder.pretrained.fingerprint != PretrainedEncoder(tiny).fingerprint
    ) == fine_tune


def test_frozen_features_are_computed_once_for_all_layers(tiny, monkeypatch):
    graphs = load_reviews()["train"][:20]
    model = gtree.train("classify", graphs, encoder=tiny, **SMALL)
    cached = next(model.run(list(model.encode_all(graphs))))[1]["roots"]
    assert_close(
        cached, next(model.run(list(map(model.encode, graphs))))[1]["roots"], atol=1e-3, rtol=0
    )
    monkeypatch.setattr(PretrainedEncoder, "forward", None)
    assert gtree.train("classify", graphs, encoder=tiny, layer="n-ary", seed=1, **SMALL).record[
        "finished"
    ]


def test_a_parser_reads_the_features_that_its_training_cached(tiny, samples, monkeypatch):
    trees = list(gtree.read_conllu(samples / "sentences.conllu"))
    parser = gtree.train("depend", trees, dev=trees, encoder=tiny, bilstm=4, **SMALL)
    expected = [tree.relations for tree in parser.parse(trees)]
    monkeypatch.setattr(PretrainedEncoder, "forward", None)
    parses = parser.parse_split(parser.split(trees), cache=True)
    assert [tree.relations for tree in parses] == expected


def test_a_missing_tokenizer_is_noticed(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "bert", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(ValueError, match="cannot be loaded"):
        PretrainedEncoder(str(folder))


def test_pickled_weights_are_not_opened(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "bert")
    (folder / "model.safetensors").unlink()
    torch.save(PretrainedEncoder(tiny).model.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"cannot be loaded.*safetensors"):
        PretrainedEncoder(str(folder))


def test_a_solver_reads_only_the_first_layers_and_keeps_them(tiny, tmp_path, samples, nlp):
    settings = {"encoder": tiny, "hidden": 4, "epochs": 1, "progress": False, "cpu": True}
    data, text = samples / "problems.csv", "Add 2 and 3."
    model = gtree.train("solve", data, encoder_layers=1, out=tmp_path / "model", **settings)
    loaded = gtree.load(tmp_path / "model")
    assert len(loaded.encoder.pretrained.model.encoder.layer) == 1
    assert loaded.predict([text]) == model.predict([text])
    with pytest.raises(ValueError, match="layers, not 99"):
        gtree.train("solve", data, encoder_layers=99, **settings)


SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 3}
T5 = {"d_model": 8, "d_ff": 8, "d_kv": 4, "num_heads": 2, "num_layers": 3}
IDS = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}


def random_model(folder, tiny, kind, tokenizer=None, **sizes):
    import transformers

    if not hasattr(transformers, kind):
        pytest.skip(f"this release of transformers has no {kind}")
    model = getattr(transformers, kind)
    tokenizer = tokenizer or transformers.AutoTokenizer.from_pretrained(tiny)
    model(model.config_class(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def trains_and_loads(source, out, **settings):
    reviews = load_reviews()["train"][:10]
    options = SMALL | {"encoder": source, "epochs": 1, "out": out} | settings
    model = gtree.train("classify", reviews, dev=reviews, **options)
    assert gtree.load(out).predict(reviews) == model.predict(reviews)
    return model.encoder.pretrained


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("ModernBertModel", SIZES | IDS),
        ("LongformerModel", SIZES | {"attention_window": [4, 8, 16], "pad_token_id": 0}),
        ("T5EncoderModel", T5),
        ("MT5EncoderModel", T5),
        ("T5ForConditionalGeneration", T5),
    ],
)
def test_other_kinds_of_model_can_be_cut_trained_and_saved(tiny, tmp_path, kind, sizes):
    source = random_model(tmp_path / "source", tiny, kind, **sizes)
    cut, whole = PretrainedEncoder(source, layers=2), PretrainedEncoder(source)
    given = {"input_ids": torch.arange(5, 13)[None], "output_hidden_states": True}
    first, second = (
        (e.model.encoder if "T5" in kind else e.model)(**given).hidden_states for e in (cut, whole)
    )
    assert (len(first), len(second)) == (3, 4)
    assert_close(first[1], second[1])
    trains_and_loads(source, tmp_path / "model", encoder_layers=2, fine_tune=True)


def test_a_slow_tokenizer_is_asked_word_by_word(tiny, tmp_path):
    from transformers import ByT5Tokenizer

    source = random_model(tmp_path / "source", tiny, "T5EncoderModel", ByT5Tokenizer(), **T5)
    encoder = trains_and_loads(source, tmp_path / "model")
    encoded = encoder.encode(flat("I", "can't"))
    assert not encoder.tokenizer.is_fast
    assert encoded.piece_count.tolist() == [2, 6]
    assert encoder.tokenizer.decode(encoded.piece_id) == " I can't"
    assert (encoder._before, encoder._after) == ([], [encoder.tokenizer.eos_token_id])


def test_a_model_that_has_no_state_for_each_piece_is_refused_by_name(tiny, tmp_path):
    sizes = {"d_model": 8, "d_inner": 8, "n_head": 2, "d_head": 4, "block_sizes": [1, 1]}
    source = random_model(tmp_path / "funnel", tiny, "FunnelModel", **sizes)
    with pytest.raises(ValueError, match="funnel' cannot turn pieces of text into states"):
        PretrainedEncoder(source)
    with pytest.raises(ValueError, match=r"funnel' cannot be loaded: .*num_hidden_layers"):
        PretrainedEncoder(source, layers=1)


def test_a_fine_tuned_encoder_is_written_for_auto_model(tiny, samples, nlp, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    settings = {"encoder": tiny, "fine_tune": True, "encoder_lr": 0.01, "epochs": 1, "hidden": 4}
    model = gtree.train("classify", samples / "sentences.conllu", **settings)
    gtree.export(model, tmp_path / "encoder", form="encoder")
    pieces = AutoTokenizer.from_pretrained(tmp_path / "encoder")("the dog", return_tensors="pt")
    written, untuned = (
        AutoModel.from_pretrained(f)(**pieces)[0] for f in (tmp_path / "encoder", tiny)
    )
    torch.testing.assert_close(written, model.encoder.pretrained.model(**pieces)[0])
    assert not torch.allclose(written, untuned, atol=1e-3)


@pytest.mark.parametrize(
    ("task", "file", "settings"),
    [
        ("depend", "sentences.conllu", {"boundaries": "learned", "bilstm": 4}),
        ("slots", "sentences.conllu", {"clauses": True}),
        ("greedy", "treebank.ptb", {"bilstm": 4}),
        ("parse", "treebank.ptb", {}),
    ],
)
def test_the_parsers_and_slots_read_an_encoder(tiny, samples, nlp, tmp_path, task, file, settings):
    settings |= {"encoder": tiny, "epochs": 1, "hidden": 4, "out": tmp_path / "model"}
    model = gtree.train(task, samples / file, **settings)
    (answer,) = gtree.load(tmp_path / "model").predict(["The dog barked and ran."])
    assert answer == model.predict(["The dog barked and ran."])[0]
    gtree.export(model, tmp_path / "small")
    assert gtree.load(tmp_path / "small").predict(["The dog barked."])[0].keys() == answer.keys()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_no_kernel_code_is_asked_for(tiny, tmp_path, key):
    folder = shutil.copytree(tiny, tmp_path / "bert")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {key: "flex_attention"}))
    model = PretrainedEncoder(str(folder)).model
    assert not getattr(model, "use_kernels", False)
    assert model.config._attn_implementation in ("sdpa", "eager")
