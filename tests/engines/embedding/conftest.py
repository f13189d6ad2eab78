import pytest
from platformdirs import user_cache_path


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where this test's conversions go."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return user_cache_path("warmgate") / "embedders"
