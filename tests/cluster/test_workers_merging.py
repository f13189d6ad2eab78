"""What the supervisor works out from its workers' answers."""

import asyncio
import json
import random
from types import SimpleNamespace

import pytest

from tests.cluster.supervised import assert_is_prometheus_text, write_settings
from warmgate.app.workers.briefing import SupervisorOrigin
from warmgate.app.workers.reloading import Reloader
from warmgate.core.errors import SetupError
from warmgate.core.records import Record
from warmgate.core.tasks import Tasks
from warmgate.stores.data_folder import DataFolder
from warmgate.telemetry.diagnosis.findings import Readings
from warmgate.telemetry.diagnosis.routing import of_routing
from warmgate.telemetry.diagnosis.samples import Samples
from warmgate.telemetry.diagnosis.workers import across_workers
from warmgate.telemetry.live import LiveView
from warmgate.telemetry.live.merging import merged_traffic
from warmgate.telemetry.metrics.calls import CallMetrics
from warmgate.telemetry.metrics.exposition import counter, gauge
from warmgate.telemetry.metrics.merging import MergedMetrics

NAMES = ("m", 'a "b" c', "x\n# HELP y", "é} 1\\")


def any_record(chance):
    return Record(
        request_id="r",
        arrived=0.0,
        tenant="t",
        api="chat",
        model="m",
        entry=chance.choice(NAMES),
        status=chance.choice((200, 200, 502)),
        outcome=chance.choice(("hit", "miss", "bypass")),
        detail="exact",
        seconds=chance.randrange(1, 4096) / 1024,  # such sums are exact in any order
        cost=chance.choice((None, 0.25)),
    )


@pytest.mark.parametrize("seed", range(5))
def test_merged_counters_are_those_of_one_process_through_restarts(seed):
    chance, merged, alone = random.Random(seed), MergedMetrics(0.0), CallMetrics()
    workers = [CallMetrics() for _ in range(3)]
    for _ in range(40):
        number, records = chance.randrange(3), [any_record(chance) for _ in range(chance.randrange(4))]
        if chance.random() < 0.2:
            merged.forget(workers[number])
            workers[number] = CallMetrics()
        workers[number].observe(records)
        alone.observe(records)
        merged.take(workers[number], "".join(workers[number].lines()))
    assert_is_prometheus_text(text := "".join(merged.lines(workers)))
    assert sorted(text.split("\n")) == sorted("".join(alone.lines()).split("\n"))


def test_gauges_are_of_those_present_and_a_count_that_begins_anew_does_not_fall():
    merged = MergedMetrics(0.0)

    def report(worker, flights, is_up, retries):
        families = gauge("flights", "A."), gauge("valkey_up", "B."), counter("retries", "C.")
        values = zip(families, (flights, is_up, retries), strict=True)
        merged.take(worker, "".join(line for family, value in values for line in family.value(value)))

    def read(*workers):
        samples = Samples("".join(merged.lines(workers)))
        return [samples.sum(name) for name in ("flights", "valkey_up", "retries_total")]

    report("a", 2, 1, 5)
    report("b", 3, 0, 7)
    assert read("a", "b") == [5, 0, 12]
    report("a", 1, 1, 2)
    assert read("a") == [1, 1, 14]


@pytest.mark.parametrize("window", ["5m", "1h", "24h"])
def test_merged_traffic_is_that_of_one_process(window):
    chance, now = random.Random(window), 1_800_000_000
    alone, *workers = (LiveView(lambda: now) for _ in range(4))
    for _ in range(200):
        now += chance.randrange(50)
        records = [any_record(chance) for _ in range(3)]
        alone.observe(records)
        chance.choice(workers).observe(records)
    packed = json.loads(json.dumps([each.packed_traffic(window) for each in workers]))
    assert merged_traffic(packed) == alone.traffic(window)


def test_the_doctor_names_a_target_that_only_another_worker_has_given_up_on():
    def pools(state):
        target = {"upstream": "main", "state": state, "calls": 1, "p95_seconds": {}}
        return {"m": {"strategy": "auto", "canary": None, "targets": [target]}}

    views = [{"routing": pools("ready")}, None, {"routing": pools("open")}]
    diagnosis = {"workers": [{"view": view} for view in views]}
    readings = Readings(Samples(""), {"models": pools("ready")}, {}, {}, {}, diagnosis)
    assert [each.name for each in of_routing(across_workers(readings))] == ["targets-out"]


class ScriptedWorker:
    """It refuses any configuration that has the word."""

    def __init__(self, refused="never", is_silent=False):
        self.is_ready, self.is_silent, self.settings, self.killed_for = True, is_silent, None, None
        self.channel, self.thawed, self._refused = SimpleNamespace(ask=self._ask), asyncio.Event(), refused

    def kill(self, cause):
        self.killed_for = cause

    async def _ask(self, topic, snapshot):
        if self.is_silent:
            await self.thawed.wait()
        if self._refused in snapshot["settings"]:
            raise SetupError("No.")
        self.settings = snapshot["settings"]


async def test_a_reload_that_one_worker_refuses_is_taken_back_from_all(settings, tmp_path):
    write_settings(file := tmp_path / "warmgate.yaml", settings)
    origin, workers = (
        SupervisorOrigin(file, {}, lambda config: config),
        [ScriptedWorker(), ScriptedWorker("77777s")],
    )
    reloader = Reloader(origin.read(), origin, DataFolder(tmp_path), workers, Tasks())
    write_settings(file, settings | {"cache": {"ttl": "77777s"}})
    with pytest.raises(SetupError, match="No"):
        await reloader.reload()
    assert workers[0].settings == reloader.snapshot.settings == reloader.first_settings

    # A refusal that comes too late for that ends the worker.
    workers[1].is_silent = True
    assert await reloader.reload() == []
    assert "77777s" in workers[0].settings
    workers[1].thawed.set()
    await asyncio.sleep(0)
    assert [each.killed_for for each in workers] == [None, "No."]
