import gzip

import pytest

from tests.support.calling import ADMIN, eventually
from tests.support.needs import missing
from tests.support.upstream import Upstream

try:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
except ImportError:
    missing("the `otel` extra is not installed")


class Collector(Upstream):
    def __init__(self, **options):
        super().__init__(**options)
        self.endpoint = self.url.removesuffix("/v1")
        self.script = self.accept
        self.batches = []

    def accept(self, turn):
        self.batches += ExportTraceServiceRequest.FromString(gzip.decompress(turn.body)).resource_spans
        turn.reply(b"", headers={"content-type": "application/x-protobuf"})

    @property
    def spans(self):
        return [span for batch in self.batches for scoped in batch.scope_spans for span in scoped.spans]

    def spans_from(self, gateway, calls=1):
        eventually(lambda: gateway.get("/admin/tracing", ADMIN).json["sent"] == calls)
        return self.spans


@pytest.fixture
def new_collector(cleanup):
    def start(**options):
        collector = Collector(**options)
        cleanup.callback(collector.close)
        return collector

    return start


@pytest.fixture
def collector(new_collector):
    return new_collector()


@pytest.fixture
def traced(start, collector):
    def start_gateway(tracing=None, **sections):
        return start(tracing={"endpoint": collector.endpoint, **(tracing or {})}, **sections)

    return start_gateway
