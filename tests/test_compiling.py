import pytest
from numba.core.caching import CacheImpl, NullCache

from probe import compiling
from tests.helpers import ROOT


def double(number):
    return 2 * number


@pytest.mark.parametrize("can_write", [True, False])
def test_code_is_compiled_whether_or_not_it_can_be_stored(can_write, monkeypatch, caplog):
    compiling._say_that_nothing_is_stored.cache_clear()
    monkeypatch.setattr("numba.config.CACHE_DIR", "numba-cache")
    if not can_write:
        monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    function = compiling.compiled(nogil=True)(double)
    assert function(21) == 42
    assert isinstance(function._cache, NullCache) != can_write
    assert ("NUMBA_CACHE_DIR" in caplog.text) != can_write


def test_no_other_module_asks_numba_for_a_cache():
    sources = (ROOT / "probe").rglob("*.py")
    assert [p.name for p in sources if "(cache=True" in p.read_text("utf-8")] == ["compiling.py"]
