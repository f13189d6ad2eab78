"""The endurance runs work, and would notice what they look for."""

import sys
from importlib.util import find_spec

import pytest

from benchmarks.endurance import answers, flatness, soak, streams, wire
from benchmarks.endurance.rig import Sample
from benchmarks.endurance.witness import Witness, WrongReplyError
from tests.support.needs import missing

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_a_reply_of_another_request_or_tenant_is_noticed():
    witness, text = Witness(), answers.answer({7}, 1)
    witness.check_text("north", {7}, text)
    for tenant, orders, seen in [("north", {8}, text), ("south", {7}, text), ("north", {7}, text[:-1])]:
        with pytest.raises(WrongReplyError):
            witness.check_text(tenant, orders, seen)


@pytest.mark.parametrize("api", wire.PATHS)
def test_a_stream_that_stops_short_is_noticed(api):
    events = wire.streamed(api, 1, ["a", "b"])
    assert wire.text_of_stream(b"".join(events).decode()) == ("ab", "well")
    assert wire.text_of_stream(b"".join(events[:-1]).decode()) == ("ab", "silently")


def test_a_leak_is_told_from_warm_up_and_from_a_spike():
    samples = [Sample(300 if n == 95 else 100 + min(n, 30), 50 + n, 9, 5, 1000) for n in range(100)]
    assert [trend.name for trend in flatness.trends(samples) if trend.grows] == ["descriptors"]


@linux_only
def test_a_few_streams_end_whole(tmp_path, capsys):
    assert streams.run(tmp_path, count=20, seconds=0.05) == []
    assert capsys.readouterr().out.count("| 20 |") == 3


@linux_only
def test_a_short_soak_passes(tmp_path, capsys):
    if not all(map(find_spec, ("usearch", "opentelemetry", "markdown_it"))):
        missing("the extras `semantic`, `otel` and `documents` are not all installed")
    assert soak.run(tmp_path, seconds=1.5, rate=10, workers=1) == []
    assert "'reloads': 1" in capsys.readouterr().out
