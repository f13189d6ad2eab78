"""Workers are configured and watched as one gateway."""

import json
import signal
import sys
from pathlib import Path

import pytest

from tests.cluster import supervised
from tests.cluster.supervised import assert_is_prometheus_text, frozen
from tests.support.calling import ADMIN, eventually
from tests.support.command import run
from tests.support.needs import missing
from tests.support.samples import ask
from warmgate.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux spreads connections")
new_host = supervised.new_host


def serving(name):
    return {name: {"targets": [{"upstream": "main"}]}}


def findings(host, capsys):
    assert main(["doctor", "--json", "--url", host.url, *map(str, host.location)]) == 0
    return {each["name"] for each in json.loads(capsys.readouterr().out)["findings"]}


def test_every_way_to_reload_reaches_every_worker(new_host, home, capsys):
    host = new_host()
    host.write(models=serving("watched"), watch=False)
    eventually(lambda: host.log.count("is reloaded") == 2)
    assert host.statuses(ask(model="watched")) == {200}

    host.write(models=serving("signalled"), watch=False)
    host.process.send_signal(signal.SIGHUP)
    eventually(lambda: host.log.count("is reloaded") == 4)
    assert host.statuses(ask(model="signalled")) == {200}

    host.write(models=serving("asked"), watch=False, cache={"memory": "64MB"})
    assert main(["reload", "--url", host.url, *map(str, host.location)]) == 0
    assert "need a restart: cache.memory" in capsys.readouterr().out
    assert host.statuses(ask(model="asked")) == {200}
    memory = host.metrics().sum("memory_limit_bytes")

    # Only a worker finds this out.
    local = {"provider": "local", "model": home / "none"}
    host.write(models=serving("refused"), watch=False, upstreams={"main": local})
    assert "The old configuration stays" in host.post({}, "/admin/reload", ADMIN).message

    host.file.write_text("models: [")
    assert "line 1" in host.post({}, "/admin/reload", ADMIN).message
    host.replace(1)
    assert host.statuses(ask(model="asked")) == {200}
    assert host.metrics().sum("memory_limit_bytes") == memory

    host.write(models=serving("late"), watch=False)
    with frozen(host.pids()[0]):
        assert host.post({}, "/admin/reload", ADMIN).status == 200
    eventually(lambda: host.log.count("is reloaded") == 8)
    assert host.statuses(ask(model="late")) == {200}


def test_metrics_the_dashboard_and_the_doctor_cover_all(
    new_host, cluster, valkey, postgres, new_cable, capsys
):
    cables = {"valkey": new_cable(valkey), "postgres": new_cable(postgres)}
    host = new_host(cluster=cluster | {name: cable.url for name, cable in cables.items()})
    for number in range(40):
        assert host.post(ask(str(number), temperature=1)).status == 200
    for _ in range(10):
        assert host.metrics().sum("requests_total") == 40
        assert host.get("/admin/live/traffic", ADMIN).json["total"]["calls"] == 40
    assert_is_prometheus_text(host.get("/metrics", ADMIN).body.decode())
    assert (len(recent := host.recent()), {each["worker"] for each in recent}) == (40, {0, 1})
    eventually(lambda: host.metrics().sum("cluster_nodes") == 2)
    metrics = host.metrics()
    assert [metrics.sum(name) for name in ("valkey_up", "postgres_up", "targets")] == [1, 1, 1]
    assert metrics.by("state", "workers") == {"ready": 2}
    assert findings(host, capsys) <= {"loop-lag"}
    assert metrics.has("shared_hits_total")

    with frozen(host.pids()[0]):
        eventually(lambda: host.metrics().by("state", "workers") == {"ready": 1, "silent": 1})
        assert host.metrics().sum("requests_total") == 40
        assert "workers-out" in findings(host, capsys)
    eventually(lambda: host.metrics().by("state", "workers") == {"ready": 2})

    for cable in cables.values():
        cable.cut()
    eventually(lambda: (now := host.metrics()).sum("valkey_up") + now.sum("postgres_up") == 0)
    assert {"valkey-down", "postgres-down"} <= findings(host, capsys)
    assert host.metrics().sum("requests_total") == 40
    for cable in cables.values():
        cable.mend()


def test_a_profile_has_every_worker(new_host, home):
    if not Path(sys.executable).with_name("py-spy").exists():
        missing("py-spy is not installed")
    host = new_host()
    result = run("profile", "--url", host.url, *host.location, "-d", "1s", "--idle", "--rate", 20)
    if "ptrace" in result.stderr:
        pytest.skip("this system does not let one process read another")
    graph = (home / "warmgate-profile.svg").read_text()
    assert all(f"process {pid}:" in graph for pid in host.pids())
