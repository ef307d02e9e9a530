from gtree.datasets import load_reviews


def test_no_sentence_is_in_two_splits_and_the_labels_are_balanced():
    splits = load_reviews()
    texts = [data.text for graphs in splits.values() for data in graphs]
    assert len(set(texts)) == len(texts) > 600
    for split in ("train", "dev", "test"):
        positive = [data.label == "positive" for data in splits[split]]
        assert 0.45 < sum(positive) / len(positive) < 0.55
