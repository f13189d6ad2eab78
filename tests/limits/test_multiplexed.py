"""Calls that share a connection, at the limit and one past it."""

from tests.support.multiplexing import Http2Caller
from tests.support.samples import ask


def test_calls_at_once(start, upstream, cleanup):
    gateway = start(http={"http2": True})
    caller = Http2Caller(gateway.port)
    cleanup.callback(caller.close)
    # The caller has not read the gateway's settings yet, so it does not hold the last one back.
    *admitted, last = [caller.begin(ask(), ends=False) for _ in range(101)]
    assert caller.finish(last).is_reset
    assert not caller.is_closed
    assert caller._frames.remote_settings.max_concurrent_streams == 100
    assert not any(each.is_reset for each in admitted)
