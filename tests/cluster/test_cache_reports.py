"""What a node of a cluster says about its cache."""

from tests.cluster.cache_tools import stored, waiting
from tests.gateway.test_openapi import check
from tests.support.calling import ADMIN, COLLAPSED, HIT, eventually
from tests.support.command import run
from tests.support.samples import answer, ask
from warmgate.telemetry.diagnosis.samples import Samples


def test_the_replies_fit_the_openapi_document_and_the_command_shows_them(new_node, valkey, cluster, tmp_path):
    first, second = (new_node(cache={"match": "normalized"}) for _ in range(2))
    first.post(ask())
    stored(valkey, cluster)
    paths = second.get("/admin/openapi.json", ADMIN).json["paths"]
    replies = {action: second.admin(action) for action in ("stats", "list", "similar")}
    for action, reply in replies.items():
        check(reply, paths[f"/admin/cache/{action}"]["post"]["responses"]["200"])
    assert replies["list"]["entries"][0]["tier"] == "shared"
    assert second.post(ask()).cache == HIT
    (config := tmp_path / "command.yaml").write_text("admin_key: admin-secret")
    shown = run("cache", "stats", "--url", second.serving.url, "--config", config, "--data-dir", tmp_path)
    assert "Valkey   ok; 1 hits" in shown.stdout
    assert "Disk" not in shown.stdout


def test_waiting_for_another_node_is_a_stage_and_not_overhead(new_node, upstream):
    first, second = new_node(), new_node()
    upstream.hold()
    first.begin(ask())
    turn, reply = upstream.next_turn(), second.begin(ask())
    eventually(lambda: waiting(second))
    second.advance(20)
    answer(turn)
    assert (reply.cache, bool(reply.body)) == (COLLAPSED, True)
    metrics = Samples(second.get("/metrics", ADMIN).body.decode())
    assert metrics.sum("stage_seconds_total", stage="peer") >= 20
    assert 0 <= metrics.sum("overhead_seconds_sum") < 20
