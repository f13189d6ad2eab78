"""An operator sets a target's weight while the gateway runs."""

import pytest

from tests.support.calling import ADMIN
from tests.support.pools import pool, served_by

WEIGHTED = {"strategy": "weighted"}


def weigh(gateway, **fields):
    return gateway.post({"model": "m", "upstream": "a"} | fields, "/admin/routing/weight", ADMIN)


def test_a_weight_outlasts_a_reload_and_a_restart_until_it_is_reset(route):
    gateway = route(pool("ab"), routing=WEIGHTED)
    changed = weigh(gateway, weight=0).json
    assert (changed["shared"], changed["warning"], served_by(gateway, 4)) == (None, None, "bbbb")
    gateway.reload(models={"m": pool("ab", {"weight": 2})})
    assert (gateway.targets("weight"), gateway.targets("configured_weight")) == ([0, 2], [2, 2])
    gateway.stop()
    gateway = route(pool("ab"), routing=WEIGHTED)
    assert gateway.targets("state") == ["drained", "ready"]
    weigh(gateway, weight=None)
    assert served_by(gateway, 4) == "abab"


def test_a_weight_goes_with_its_target(route):
    gateway = route(pool("ab"))
    weigh(gateway, weight=0)
    for names in ("b", "ab"):
        gateway.reload(models={"m": pool(names)})
    assert gateway.targets("weight") == [1, 1]


def test_a_target_that_had_a_tiny_weight_gets_its_turns_at_once(route):
    gateway = route(pool("ab"), routing=WEIGHTED)
    weigh(gateway, weight=0.0001)
    served_by(gateway, 4)
    weigh(gateway, weight=1)
    assert served_by(gateway, 6).count("a") >= 2


@pytest.mark.parametrize(
    ("fields", "status", "problem"),
    [
        ({"weight": -1}, 400, ">= 0"),
        ({"weight": 1e9}, 400, "<= 1000000"),
        ({"weight": "2"}, 400, "got `str`"),
        ({}, 400, "missing required field `weight`"),
        ({"weight": 1, "model": "x"}, 404, "no model `x`"),
        ({"weight": 1, "upstream": "c"}, 404, "no target on `c`. Its upstreams: a, b"),
    ],
)
def test_a_bad_change_is_refused(route, fields, status, problem):
    gateway = route(pool("ab"))
    reply = weigh(gateway, **fields)
    assert (reply.status, problem in reply.message, gateway.targets("weight")) == (status, True, [1, 1])
