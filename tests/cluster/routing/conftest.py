"""Nodes in front of the upstreams a, b and c."""

import pytest


@pytest.fixture
def replicas(new_upstream):
    return {name: new_upstream() for name in "abc"}


@pytest.fixture
def new_router(new_node, settings, replicas):
    settings["upstreams"] = {name: {"url": each.url} for name, each in replicas.items()}

    def start_router(m, section=None, when="never", **sections):
        cache = {"when": when, "persist": False, "memory": "16MB", "max_entry": "1MB"}
        return new_node(section, models={"m": m}, cache=cache, **sections)

    return start_router
