"""`/metrics`, read by hand and by a real Prometheus."""

import json
import re
import shutil
import socket
import subprocess
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.support import samples
from tests.support.calling import ADMIN, bearer, eventually
from tests.support.needs import PROJECT_ROOT, missing
from tests.support.samples import ask
from warmgate.core.records import Record
from warmgate.telemetry.metrics.calls import MAX_KINDS, CallMetrics

ODD_NAME = 'a "模型\\'


def scrape(gateway):
    lines = gateway.get("/metrics", ADMIN).body.decode().splitlines()
    pairs = [line.removeprefix("warmgate_").rsplit(" ", 1) for line in lines if not line.startswith("#")]
    assert len(pairs) == len(dict(pairs))
    return {name: float(value) for name, value in pairs}


def test_calls_are_counted_timed_and_priced(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(ask()), upstream.next_turn()
    gateway.advance(2)
    turn.reply(samples.completion() | {"usage": {"prompt_tokens": 10, "completion_tokens": 3}})
    assert reply.status == 200
    for body in (ask(), ask(), ask(), ask(model="a caller's own name")):
        gateway.post(body)
    assert gateway.reload().status == 200
    found = scrape(gateway)
    expected = {
        'requests_total{model="m",api="chat",outcome="miss",status="200"}': 1,
        'requests_total{model="",api="chat",outcome="bypass",status="404"}': 1,
        'cache_hits_total{model="m",tier="exact"}': 3,
        'cache_bypasses_total{model="",reason="refused"}': 1,
        'request_duration_seconds_bucket{model="m",outcome="miss",le="1.0"}': 0,
        'request_duration_seconds_bucket{model="m",outcome="miss",le="2.5"}': 1,
        'overhead_seconds_count{outcome="hit"}': 3,
        'stage_seconds_total{model="m",stage="attempt"}': 2,
        'tokens_total{model="m",upstream="main",errand="",kind="output"}': 3,
        'cost_dollars_total{model="m",upstream="main",errand=""}': 0.4,
        'saved_dollars_total{model="m"}': 1.2,
        'saved_seconds_total{model="m"}': 6,
        'attempts_total{upstream="main",status="200"}': 1,
        "memory_entries": 1,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    eventually(lambda: scrape(gateway).get("event_loop_lag_seconds_count"))


def test_breakers_and_queues_show(start, upstream, new_upstream):
    broken = new_upstream()
    broken.script = lambda turn: turn.reply({"error": {}}, 500)
    gateway = start(
        upstreams={"broken": {"url": broken.url}, "main": {"url": upstream.url}},
        models={"m": {"targets": [{"upstream": "broken"}, {"upstream": "main", "concurrency": 1}]}},
        routing={"strategy": "priority", "breaker": {"failures": 1}},
    )
    upstream.hold(is_alive=True)
    gateway.begin(ask("a"))
    upstream.next_turn()
    gateway.begin(ask("b"))
    gateway.settle()
    found = scrape(gateway)
    assert [found[f'breakers_open{{model="m",upstream="{name}"}}'] for name in ("broken", "main")] == [1, 0]
    assert (found['queue_length{model="m"}'], found["flights"]) == (1, 2)


@pytest.mark.parametrize("path", ["/metrics", "/%6detrics", "/metrics%0A"])
def test_it_needs_the_admin_key(start, path):
    gateway = start(keys=[{"key": "a-tenants-key"}])
    assert [gateway.get(path, headers).status for headers in ({}, bearer("a-tenants-key"))] == [401, 401]


def test_it_can_be_opened_or_turned_off(start):
    gateway = start(keys=[{"key": "a-tenants-key"}], metrics={"open": True})
    assert gateway.get("/metrics").headers["content-type"].startswith("text/plain; version=0.0.4")
    gateway.reload(metrics={"enabled": False})
    assert gateway.get("/metrics", ADMIN).status == 404


def test_series_are_bounded_and_nothing_is_lost():
    metrics, calls = CallMetrics(), 2 * MAX_KINDS
    fields = {
        "request_id": "",
        "arrived": 0,
        "tenant": "",
        "api": "chat",
        "model": "",
        "status": 200,
        "seconds": 1,
    }
    metrics.observe([Record(entry=f"m{at}", outcome="miss", **fields) for at in range(calls)])
    counts = [int(line.split()[-1]) for line in metrics.lines() if line.startswith("warmgate_requests_total")]
    assert (len(counts), sum(counts)) == (MAX_KINDS + 1, calls)


def test_every_metric_is_in_the_manual(gateway):
    names = re.findall(r"# TYPE (?:warmgate_)?(\w+)", gateway.get("/metrics", ADMIN).body.decode())
    manual = (PROJECT_ROOT / "docs" / "metrics.md").read_text()
    assert len(names) > 30
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_prometheus_scrapes_it(start, tmp_path, cleanup):
    if (program := shutil.which("prometheus")) is None:
        missing("prometheus is not on the PATH")
    gateway = start(models={ODD_NAME: {"targets": [{"upstream": "main"}]}})
    for _ in range(4):
        gateway.post(ask(model=ODD_NAME, stream=True))
    job = {
        "job_name": "warmgate",
        "authorization": {"credentials": "admin-secret"},
        "scrape_interval": "200ms",
    }
    job["static_configs"] = [{"targets": [f"127.0.0.1:{gateway.port}"]}]
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
    flags = [f"--web.listen-address={address}", "--log.level=error"]
    cleanup.callback(cleanup.enter_context(subprocess.Popen([program, *flags], cwd=tmp_path)).kill)

    def query(expression):
        try:
            with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as reply:
                return json.load(reply)["data"]["result"]
        except URLError as error:  # it is still starting
            getattr(error, "close", list)()
            return []

    (hits,) = eventually(lambda: query("warmgate_cache_hits_total"))
    assert (hits["metric"]["model"], hits["value"][1]) == (ODD_NAME, "3")
    (median,) = query('histogram_quantile(0.5, warmgate_first_token_seconds_bucket{outcome="hit"})')
    assert 0 <= float(median["value"][1]) <= 0.0001
    assert query("scrape_samples_scraped")[0]["value"][1] == str(len(scrape(gateway)))
