"""Proof that a run did what its case describes. Each check raises InvalidRunError."""

from itertools import pairwise

import msgspec

from . import orders, proctree, replies
from .cases import Api, Case
from .client import Reply
from .errors import InvalidRunError
from .wrk import Load

# Replies differ a little in size, and a contender may re-encode a request.
_SIZE_TOLERANCE = 0.9


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise InvalidRunError(complaint)


def check_confined(pid: int, core: int) -> None:
    cores = proctree.allowed_cores(pid)
    require(cores == {core}, f"its threads may run on cores {sorted(cores)}")
    for address in proctree.listening_addresses(pid):
        require(address.is_loopback, f"it listens on {address}")


def check_load(load: Load, reply_bytes: int) -> None:
    require(load.bad_statuses == 0, f"{load.bad_statuses} of {load.completed} replies had an error status")
    require(load.socket_errors == 0, f"{load.socket_errors} socket errors")
    require(0 < load.completed == load.sent, f"{load.completed} of {load.sent} requests were answered")
    # A stream that breaks off still has status 200.
    require(load.received_bytes >= load.completed * reply_bytes * _SIZE_TOLERANCE, "replies were cut short")


def check_forwarded(*, requests: int, received_bytes: int, expected: int, body_bytes: int) -> None:
    require(requests == expected, f"the upstream got {requests} requests, not {expected}")
    require(received_bytes >= expected * body_bytes * _SIZE_TOLERANCE, "requests were cut short")


def check_reply(case: Case, reply: Reply, proof_header: str | None) -> None:
    require(reply.status == 200, f"status {reply.status}: {reply.body[:200]!r}")
    require(proof_header is None or proof_header in reply.headers, f"the reply has no {proof_header} header")
    try:
        text = _text_of(case, reply.body)
    except (msgspec.DecodeError, LookupError, TypeError) as error:
        raise InvalidRunError(f"the reply is malformed: {reply.body[:200]!r}") from error
    written = orders.answer if case.schema else replies.streamed_text if case.stream else replies.plain_text
    is_checked = "x-warmgate-json" in reply.headers
    require(is_checked == (case.schema and case.checked), "the reply was not checked as the case asks")
    require(text in map(written, range(replies.VARIANTS)), "the reply's text is not the upstream's")


def check_paced(reply: Reply) -> None:
    """Holding events back and sending them together would save CPU at the caller's expense."""
    pauses = sum(
        later - earlier > replies.EVENT_GAP_SECONDS / 4 for earlier, later in pairwise(reply.arrivals)
    )
    # A busy machine merges some events, whoever relays them.
    require(pauses >= replies.STREAM_EVENTS * 0.6, f"the stream arrived in only {pauses + 1} bursts")


def _text_of(case: Case, body: bytes) -> str:
    if case.stream:
        events = [
            line.removeprefix(b"data:").strip() for line in body.splitlines() if line.startswith(b"data:")
        ]
        return _text_of_messages_stream(events) if case.api is Api.MESSAGES else _text_of_chat_stream(events)
    document = msgspec.json.decode(body)
    if case.api is Api.MESSAGES:
        return str(document["content"][0]["text"])
    return str(document["choices"][0]["message"]["content"])


def _text_of_messages_stream(data: list[bytes]) -> str:
    events = [msgspec.json.decode(event) for event in data]
    require(events[-1]["type"] == "message_stop", "the stream does not end with message_stop")
    deltas = [event["delta"] for event in events if "delta" in event]
    require(any(delta.get("stop_reason") == "end_turn" for delta in deltas), "the stream never finishes")
    return "".join(delta.get("text", "") for delta in deltas)


def _text_of_chat_stream(events: list[bytes]) -> str:
    require(events[-1:] == [b"[DONE]"], "the stream does not end with [DONE]")
    choices = [choice for event in events[:-1] for choice in msgspec.json.decode(event)["choices"]]
    require(any(choice.get("finish_reason") == "stop" for choice in choices), "the stream never finishes")
    return "".join(choice["delta"].get("content") or "" for choice in choices)
