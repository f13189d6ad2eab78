"""The overhead benchmark refuses runs that would mislead."""

import os
import socket
import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest

from benchmarks.overhead import checks, proctree, replies
from benchmarks.overhead.cases import Api, Caching, Case
from benchmarks.overhead.client import Reply
from benchmarks.overhead.errors import InvalidRunError
from benchmarks.overhead.wrk import Load

STREAM = Case("stream", Caching.BYPASS, stream=True)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def good_stream() -> Reply:
    writes = replies.chat_stream(7)
    return Reply(200, {}, b"".join(writes), [n * replies.EVENT_GAP_SECONDS for n in range(len(writes))])


@pytest.mark.parametrize(
    "fault", [{"bad_statuses": 1}, {"socket_errors": 1}, {"completed": 9}, {"received_bytes": 5000}]
)
def test_a_faulty_load_is_refused(fault: dict[str, int]) -> None:
    load = Load(10, 10, seconds=1, received_bytes=10_000, bad_statuses=0, socket_errors=0, latencies=[])
    checks.check_load(load, reply_bytes=1000)
    with pytest.raises(InvalidRunError):
        checks.check_load(msgspec.structs.replace(load, **fault), reply_bytes=1000)


@pytest.mark.parametrize(("requests", "expected"), [(1, 0), (9, 10), (11, 10)])
def test_the_upstream_count_must_match_exactly(requests: int, expected: int) -> None:
    with pytest.raises(InvalidRunError, match="the upstream got"):
        checks.check_forwarded(requests=requests, received_bytes=10**6, expected=expected, body_bytes=1000)


@pytest.mark.parametrize(
    ("old", "new"), [(b"[DONE]", b"{}"), (b'"stop"', b"null"), (b'"content":"', b'"content":"x')]
)
def test_a_damaged_stream_is_refused(old: bytes, new: bytes) -> None:
    reply = good_stream()
    checks.check_reply(STREAM, reply, proof_header=None)
    with pytest.raises(InvalidRunError):
        checks.check_reply(STREAM, replace(reply, body=reply.body.replace(old, new)), proof_header=None)


@pytest.mark.parametrize("lost", range(3))
def test_a_translated_stream_must_be_whole(lost: int) -> None:
    def check(events: list[object]) -> None:
        body = b"".join(b"data: %s\n\n" % msgspec.json.encode(event) for event in events)
        checks.check_reply(replace(STREAM, api=Api.MESSAGES), Reply(200, {}, body, []), proof_header=None)

    events = [
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": replies.streamed_text(7)}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]
    check(events)
    with pytest.raises(InvalidRunError):
        check(events[:lost] + events[lost + 1 :])


def test_a_stream_sent_in_batches_is_refused() -> None:
    checks.check_paced(good_stream())
    in_fours = [n // 4 * 4 * replies.EVENT_GAP_SECONDS for n in range(replies.STREAM_EVENTS)]
    with pytest.raises(InvalidRunError, match="50 bursts"):
        checks.check_paced(replace(good_stream(), arrivals=in_fours))


@linux_only
def test_cpu_includes_the_finished_threads_of_children() -> None:
    program = (
        "import threading, time\n"
        "def spin():\n"
        "    while time.thread_time() < 0.1: pass\n"
        "thread = threading.Thread(target=spin); thread.start(); thread.join(); input('.')"
    )
    before = proctree.cpu_seconds(os.getpid())
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.read(1)
        spent = proctree.cpu_seconds(os.getpid()) - before
        child.communicate(b"\n")
    assert spent >= 0.1


@linux_only
def test_listeners_are_found() -> None:
    before = len(proctree.listening_addresses(os.getpid()))
    with socket.create_server(("127.0.0.1", 0)):
        addresses = proctree.listening_addresses(os.getpid())
    assert len(addresses) == before + 1
    assert "127.0.0.1" in map(str, addresses)
