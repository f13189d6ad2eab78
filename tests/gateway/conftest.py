import pytest


@pytest.fixture
def a(new_upstream):
    return new_upstream()


@pytest.fixture
def b(new_upstream):
    return new_upstream()


@pytest.fixture
def c(new_upstream):
    return new_upstream()


@pytest.fixture
def route(start, settings, a, b, c):
    """Starts a gateway on the upstreams a, b and c. It tries targets in their order, and caches nothing."""
    settings["upstreams"] = {name: {"url": each.url} for name, each in zip("abc", (a, b, c), strict=True)}

    def start_gateway(m, others=None, routing=None, when="never", **sections):
        routing = {"strategy": "priority", "breaker": {"ramp": 0}} | (routing or {})
        cache = {"when": when, "persist": False, "memory": "16MB", "max_entry": "1MB"}
        return start(models={"m": m, **(others or {})}, routing=routing, cache=cache, **sections)

    return start_gateway
