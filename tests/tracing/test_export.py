"""How spans reach a collector, and what happens when they cannot."""

import logging
import ssl
import sys
import threading

import pytest
import trustme
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.support.calling import ADMIN, PATIENCE, eventually
from tests.support.pools import failing
from tests.support.samples import ask
from warmgate.core.errors import SetupError


def status(gateway):
    return gateway.get("/admin/tracing", ADMIN).json


def call(gateway, count):
    assert {gateway.post(ask()).status for _ in range(count)} == {200}


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "warmgate")
    return lambda: [line for line in caplog.messages if "traces" in line.lower()]


@pytest.mark.parametrize(
    ("given", "asked"), [("", "/v1/traces"), ("/", "/v1/traces"), ("/in?a=1", "/in?a=1")]
)
def test_the_endpoint_headers_and_name_are_as_configured(traced, collector, given, asked):
    gateway = traced(
        {"endpoint": collector.endpoint + given, "headers": {"X-Team": "t"}, "service_name": "edge"}
    )
    call(gateway, 1)
    collector.spans_from(gateway)
    (turn,) = collector.turns
    assert (turn.target, turn.headers["x-team"]) == (asked, "t")
    assert turn.headers["content-type"] == "application/x-protobuf"
    assert collector.batches[0].resource.attributes[0].value.string_value == "edge"


def test_a_certificate_must_be_trusted(start, new_collector, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    collector = new_collector(tls=context)
    gateway = start(tracing={"endpoint": collector.endpoint})
    call(gateway, 1)
    assert "certificate verify failed" in eventually(lambda: status(gateway)["problem"])
    gateway.reload(tracing={"endpoint": collector.endpoint, "ca_file": str(tmp_path / "ca.pem")})
    assert collector.spans_from(gateway)


def test_a_dead_collector_costs_a_bounded_queue_and_one_line(traced, collector, dead_url, logged):
    gateway = traced({"endpoint": dead_url, "max_queued": 10})
    call(gateway, 50)
    eventually(lambda: status(gateway)["state"] == "failing")
    assert (status(gateway)["queued"], status(gateway)["dropped"]) == (10, 40)
    gateway.reload(tracing={"endpoint": collector.endpoint})
    collector.spans_from(gateway, 10)
    down, up = eventually(lambda: logged()[1:] and logged())
    assert "refused" in down
    assert "40 calls" in up


def test_a_frozen_collector_holds_up_no_call(traced, collector, logged):
    collector.hold()
    gateway = traced({"timeout": "50ms", "max_queued": 10})
    call(gateway, 50)
    eventually(lambda: collector.calls >= 3)
    assert (status(gateway)["queued"], status(gateway)["dropped"]) == (10, 40)
    (line,) = logged()
    assert "timed out" in line


def test_a_slow_collector_is_told_apart_from_a_failing_one(traced, collector, logged):
    thaw = threading.Event()
    collector.script = lambda turn: thaw.wait(PATIENCE) and collector.accept(turn)
    gateway = traced({"max_queued": 5})
    call(gateway, 20)
    assert status(gateway)["dropped"] == 15
    thaw.set()
    collector.spans_from(gateway, 5)
    (line,) = eventually(logged)
    assert "`tracing.sample`" in line


def test_a_busy_collector_is_asked_again(traced, collector):
    collector.script = failing(503)
    gateway = traced()
    call(gateway, 3)
    eventually(lambda: status(gateway)["problem"] == "it answered 503")
    collector.script = collector.accept
    assert len({span.trace_id for span in collector.spans_from(gateway, 3)}) == 3


@pytest.mark.parametrize(
    ("code", "body", "problem"),
    [
        (401, b"", "it answered 401"),
        (302, b"", "it answered 302"),
        (
            200,
            ExportTraceServiceResponse(partial_success={"rejected_spans": 2}).SerializeToString(),
            "it rejected 2 spans",
        ),
    ],
)
def test_refused_spans_are_not_sent_again(traced, collector, code, body, problem):
    collector.script = lambda turn: turn.reply(body, code, {"location": "/elsewhere"})
    gateway = traced()
    call(gateway, 1)
    eventually(lambda: status(gateway)["dropped"] and not status(gateway)["queued"])
    assert (status(gateway)["problem"], collector.calls) == (problem, 1)


def test_a_port_that_speaks_something_else_is_named(traced, collector):
    collector.script = lambda turn: (turn.raw(b"\x00\x00\x00\x04\x00\x00\x00\x00\x00"), turn.close())
    gateway = traced()
    call(gateway, 1)
    assert "not gRPC" in eventually(lambda: status(gateway)["problem"])


def test_the_last_calls_are_sent_at_shutdown(traced, collector):
    gateway = traced()
    call(gateway, 3)
    gateway.stop()
    assert len({span.trace_id for span in collector.spans}) == 3


def test_a_missing_extra_is_named(traced, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.proto", None)
    with pytest.raises(SetupError, match=r"warmgate\[otel\]"):
        traced()


def test_a_missing_file_of_authorities_is_named(traced, tmp_path):
    with pytest.raises(SetupError, match=r"tracing\.ca_file"):
        traced({"ca_file": str(tmp_path / "none.pem")})
