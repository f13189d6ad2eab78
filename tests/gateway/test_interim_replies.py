"""What an upstream sends before its reply's head."""

import pytest

from tests.support.samples import ask

REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}"


@pytest.mark.parametrize(
    "interim", [b"100 Continue\r\nContent-Length: 0", b"103 Early Hints\r\nLink: </a>", b"110 New"]
)
def test_an_interim_reply_is_skipped(gateway, upstream, interim):
    upstream.script = lambda turn: turn.raw(b"HTTP/1.1 %b\r\n\r\n%b" % (interim, REPLY))
    assert gateway.post(ask()).body == b"{}"


@pytest.mark.parametrize("status", [b"110", b"099"])
def test_one_with_a_body_is_not_taken_for_part_of_the_reply(gateway, upstream, status):
    interim = b"HTTP/1.1 %b Odd\r\nContent-Length: 2\r\n\r\n  " % status
    upstream.script = lambda turn: turn.raw(interim + REPLY)
    reply = gateway.post(ask())
    assert reply.status == 502
    assert "not valid HTTP" in reply.message
