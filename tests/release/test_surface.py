"""The public surface only grows. See docs/compatibility.md."""

import os
from pathlib import Path

import pytest

from tests.release import surface
from warmgate.api.service import service_app

SNAPSHOT = Path(__file__).with_name("surface.txt")
UPDATE = "WARMGATE_ADD_TO_SURFACE=1 scripts/test tests/release/test_surface.py"


def objection(promised, present):
    if lost := sorted(promised - present):
        return "\n".join(["This breaks users, who rely on what is now gone or changed:", *lost])
    if added := sorted(present - promised):
        return "\n".join([f"Later releases must keep these additions. To accept that, run: {UPDATE}", *added])
    return None


@pytest.fixture
def service_routes(start, monkeypatch):
    """Those of a gateway with every route turned on."""
    found = []
    monkeypatch.setattr(
        "warmgate.app.edition.service_app", lambda given: found.extend(given) or service_app(given)
    )
    start(audit={"log": True})
    return found


def test_the_surface_is_as_promised(service_routes):
    promised = set(SNAPSHOT.read_text().splitlines())
    present = {
        *surface.extras(),
        *surface.python_names(),
        *surface.commands(),
        *surface.configuration_keys(),
        *surface.routes(service_routes),
    }
    if os.environ.get("WARMGATE_ADD_TO_SURFACE") == "1":
        promised |= present
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised)))
    if problem := objection(promised, present):
        pytest.fail(problem, pytrace=False)


def test_a_change_is_not_taken_for_an_addition():
    promised = {"key cache.ttl, default 3600"}
    assert "breaks users" in objection(promised, {"key cache.ttl, default 60"})
    assert UPDATE in objection(promised, promised | {"key cache.disk"})
