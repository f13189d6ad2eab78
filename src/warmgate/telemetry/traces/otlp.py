"""OTLP's protobuf messages. This needs the `otel` extra."""

from collections.abc import Iterable
from importlib.metadata import version
from types import MappingProxyType

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from warmgate.core.records import Record
from warmgate.telemetry.traces.spans import Attributes, spans_of

_KINDS = MappingProxyType(
    {"server": Span.SPAN_KIND_SERVER, "client": Span.SPAN_KIND_CLIENT, "internal": Span.SPAN_KIND_INTERNAL}
)
_VERSION = version("warmgate")
_LARGEST_INTEGER = 2**63 - 1


def encode(records: Iterable[Record], service_name: str) -> bytes:
    request = ExportTraceServiceRequest()
    of_service = request.resource_spans.add()
    _set(of_service.resource, {"service.name": service_name, "service.version": _VERSION})
    scoped = of_service.scope_spans.add()
    scoped.scope.name, scoped.scope.version = "warmgate", _VERSION
    for record in records:
        assert record.trace is not None
        trace_id, arrived = record.trace.trace_id.to_bytes(16), int(record.arrived * 1e9)
        for span in spans_of(record):
            message = scoped.spans.add(
                trace_id=trace_id,
                span_id=span.span_id.to_bytes(8),
                parent_span_id=span.parent_id.to_bytes(8) if span.parent_id else b"",
                name=_encodable(span.name),
                kind=_KINDS[span.kind],
                start_time_unix_nano=arrived + int(span.start * 1e9),
                end_time_unix_nano=arrived + int(max(span.start, span.end) * 1e9),
            )
            _set(message, span.attributes)
            if span.error:
                message.status.code = Status.STATUS_CODE_ERROR
                _set(message, {"error.type": span.error})
    return bytes(request.SerializeToString())


def rejected_spans(reply: bytes) -> int:
    try:
        return int(ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans)
    except DecodeError:  # some receivers answer in JSON
        return 0


def _set(message: Span | Resource, attributes: Attributes) -> None:
    add = message.attributes.add
    for key, value in attributes.items():
        if isinstance(value, str):
            if value:
                add(key=key).value.string_value = _encodable(value)
        elif isinstance(value, bool):
            add(key=key).value.bool_value = value
        elif isinstance(value, int):
            add(key=key).value.int_value = min(value, _LARGEST_INTEGER)
        elif value is not None:
            add(key=key).value.double_value = value


def _encodable(text: str) -> str:
    """Protobuf refuses half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()
