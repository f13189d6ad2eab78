"""`warmgate route`."""

import json

import pytest

from tests.support.command import run
from tests.support.pools import failing, pool
from tests.support.samples import ask


@pytest.fixture
def upstreams(configure, new_upstream, dead_url):
    started = {name: new_upstream() for name in "abc"}
    configure(
        listen=dead_url.split("/")[2],
        upstreams={name: {"url": each.url} for name, each in started.items()},
        routing={"breaker": {"failures": 1, "open_for": 100}},
        models={
            "smart": {"rules": [{"model": "coder", "keywords": ["python"]}, {"model": "m"}]},
            "m": pool("ab", context_fallbacks=["coder"]),
            "coder": pool("a", canary=pool("c", share=1)),
        },
    )
    return started


def test_explain_needs_no_gateway(upstreams):
    result = run("route", "explain", "-m", "smart", "Hello")
    lines = result.stdout.splitlines()
    assert "No gateway is running" in result.stderr
    assert [line.partition(":")[0] for line in lines[:2]] == [
        "Rule 1 (coder) does not match",
        "Rule 2 (m) matches",
    ]
    assert lines[-2].startswith("It goes to a as m")
    assert lines[-1] == "If it does not fit: coder."
    assert "`other` is not served here" in run("route", "explain", "-m", "other", "Hello").stderr
    assert "Give --model and a text" in run("route", "explain", "Hello").stderr
    assert [each.calls for each in upstreams.values()] == [0, 0, 0]


def test_explain_and_status_show_what_a_gateway_has_learned(upstreams, serve, home):
    gateway, body = serve(), ask("The tides. " * 200)
    upstreams["a"].script = failing(500)
    assert gateway.post(body).upstream == "b"
    (home / "body.json").write_text(json.dumps(body))
    a, b = json.loads(run("route", "explain", "--file", "body.json", "--json").stdout)["targets"]
    assert (a["state"], a["cached_tokens"], a["chosen"], b["chosen"]) == ("open", 0, False, True)
    assert b["cached_tokens"] > 500
    status = run("route", "status").stdout
    rows = {tuple(line.split()[:3]) for line in status.splitlines()}
    assert {("m", "a", "open"), ("m", "b", "ready")} <= rows
    assert "m: retries 1.\n" in status
    assert "coder: the canary takes 100%." in status


def test_weight(upstreams, serve):
    gateway = serve()
    assert "m: a has weight 0, set by an operator." in run("route", "weight", "m", "a", "0").stdout
    assert gateway.post(ask()).upstream == "b"
    assert "has weight" not in run("route", "weight", "m", "a", "reset").stdout
    assert "A weight is a number" in run("route", "weight", "m", "a", "nan").stderr


def test_rollback_and_resume(upstreams, serve):
    gateway = serve()
    assert "rolled back: an operator asked for it" in run("route", "rollback", "coder").stdout
    assert gateway.post(ask(model="coder")).upstream == "a"
    assert "the canary takes 100%" in run("route", "resume", "coder").stdout
    assert gateway.post(ask(model="coder")).upstream == "c"
    assert "no model `m` with a canary" in run("route", "rollback", "m").stderr
