"""Inputs that no provider or SDK writes, of the kinds that the targets in fuzz/ make."""

from warmgate.dialects.sse import Framer, event_data


def test_an_event_may_end_in_an_lf_and_a_cr():
    assert Framer().feed(b"data: a\n\rdata: b") == b"data: a\n\r"


def test_a_crlf_at_the_end_of_an_event_is_kept_whole():
    framer = Framer()
    assert [framer.feed(b"data: a\r\n\r"), framer.feed(b"\n")] == [b"", b"data: a\r\n\r\n"]


def test_a_data_line_needs_no_colon():
    assert event_data(b"data: a\ndata\ndata: b\n\n") == [b"a\n\nb"]
