import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.graph import join_pair, to_arcs, validate
from gtree.transforms import Binarize, Vocabulary


@pytest.fixture
def graphs(samples):
    return list(gtree.read_conllu(samples / "enhanced.conllu", enhanced=True, dropped=[]))


def sentence(*deps):
    return "".join(f"{i}\tw\t_\tX\t_\t_\t0\troot\t{cell}\t_\n" for i, cell in enumerate(deps, 1))


def test_the_cycle_of_a_relative_clause_is_broken_and_reported(samples):
    path, dropped = samples / "enhanced.conllu", []
    data, *_ = gtree.read_conllu(path, enhanced=True, dropped=dropped)
    assert to_arcs(data) == [(0, 1, "det"), (2, 1, "ref"), (3, 1, "acl:relcl")]
    assert dropped == [(3, "2", "4", "nsubj")]
    with pytest.warns(UserWarning, match="1 enhanced arcs .* line 3"):
        list(gtree.read_conllu(path, enhanced=True))


def test_each_head_of_a_word_has_its_own_edge_type(graphs):
    vocabulary = Vocabulary.from_graphs(graphs)
    for data in (
        graphs[1],
        join_pair(graphs[1], graphs[0]),
        gtree.from_networkx(gtree.to_networkx(graphs[1])),
    ):
        validate(data)
        types = vocabulary(data).edge_type[data.edge_index[0] == 0].tolist()
        assert types == [vocabulary.relation_ids[name] for name in ("nsubj", "nsubj:xsubj")]


def test_an_empty_node_follows_the_words(graphs):
    data = graphs[2]
    assert (data.words[5:], data.tags[6]) == (["coffee", ""], "VERB")
    assert to_arcs(data)[-2:] == [(5, 6, "obj"), (6, 1, "conj:and")]


def test_a_dag_can_be_binarised_and_restored(graphs):
    for data in graphs:
        binary = Binarize()(data)
        gtree.Schedule(binary.edge_index, binary.num_nodes).check_ranks(binary.edge_rank, 2)
        assert to_arcs(Binarize.inverse(binary)) == to_arcs(data)


@given(st.lists(st.sets(st.integers(1, 6), max_size=3), min_size=6, max_size=6))
def test_any_graph_becomes_a_dag_with_one_root_and_every_arc_accounted_for(write, extra):
    heads = [more | {word // 2} for word, more in enumerate(extra, 1)]
    text, dropped = sentence(*("|".join(f"{h}:r" for h in own) for own in heads)), []
    (data,) = gtree.read_conllu(write("a.conllu", text), enhanced=True, dropped=dropped)
    validate(data)
    assert data.root_mask.tolist() == [True] + [False] * 5
    assert data.num_edges + len(dropped) == sum(map(len, heads)) - 1


@pytest.mark.parametrize(("cell", "message"), [("_", "is empty"), ("7:r", "'7:r'"), ("1", "'1'")])
def test_faults_are_located(write, cell, message):
    with pytest.raises(ValueError, match=f"a.conllu:2: .*{message}"):
        list(gtree.read_conllu(write("a.conllu", sentence("0:root", cell)), enhanced=True))


def test_enhanced_arcs_are_never_written_as_basic_ones(graphs, tmp_path):
    with pytest.raises(ValueError, match="only basic trees"):
        gtree.write_conllu(graphs[:1], tmp_path / "out.conllu")
