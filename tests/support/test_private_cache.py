import os

import pytest

from gtree.support.cache import PARSES, cached_parses, private_folder


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_only_the_owner_can_read_a_new_cache_or_an_old_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GTREE_CACHE", str(cache := tmp_path / "cache"))
    for _ in range(2):
        assert cached_parses(["A secret."], "parser", iter) == ["A secret."]
        places = cache, cache / PARSES, private_folder("parsers")
        assert [place.stat().st_mode & 0o077 for place in places] == [0, 0, 0]
        (cache / PARSES).chmod(0o644)
        (cache / "parsers").chmod(0o755)
