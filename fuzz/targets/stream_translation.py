"""A stream is translated alike by the short path and the long one, however it is cut, into events in order.

The first byte chooses the upstream's API and the options.
"""

from fuzz.inputs import chance_of, pieces, strict_json
from fuzz.replies import Streams, events_in, streams_in, terms_for
from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.reshaping import as_plain
from warmgate.dialects.translation.replies import StreamTranslator
from warmgate.dialects.translation.replies.apis import APIS as PARTS

WORDS = (
    b"\n\n",
    b"\r\n",
    b"event: error\n",
    b"data: [DONE]\n\n",
    rb"\ud83d",
    rb"\ude42",
    b"<think>",
    b"</think>",
)
_STREAMS = Streams(streams_in)
seeds, mutate = _STREAMS.seeds, _STREAMS.mutate


class LongWay(StreamTranslator):
    def _continued(self, data):
        return None


def check(data):
    stream, rng = data[1:], chance_of(data)
    terms = rng.choice(terms_for(sum(data[:1])))
    if (body := as_plain(terms.upstream_api, stream)) is not None:
        strict_json(body)
    *events, rest = stream.split(b"\n\n")
    by_event = [*(each + b"\n\n" for each in events), rest]
    short = translated(StreamTranslator(terms), by_event)
    assert short == translated(StreamTranslator(terms), pieces(stream, rng))
    # The short path does not look at the fields that a delta has no use for, so it refuses less.
    if (long := translated(LongWay(terms), by_event)) is not None:
        # Nor does it see a damaged byte in such a field, which the caller is never sent.
        is_damaged = stream.decode(errors="ignore").encode() != stream
        assert short == long or (is_damaged and short == (long[0], True))
    if short is not None:
        check_written(terms.caller_api, *short)


def translated(translator, chunks):
    """None for a stream that cannot be read."""
    try:
        sent = b"".join(map(translator.feed, chunks))
    except ApiError as error:
        refusal = error
    else:
        return sent + translator.finish(True), translator.is_faithful
    assert refusal.status == 502
    assert refusal.message.encode()
    return None


def check_written(api, sent, is_faithful):
    events = list(events_in(sent))
    if api != "chat":
        check_order(events)
    if is_faithful:
        tracker = PARTS[api].dialect.tracker()
        tracker.read(sent)
        assert tracker.verdict(True, False) in (Verdict.GOOD, Verdict.UNSURE)  # as of a refusal


def check_order(events):
    """One start, then blocks that are numbered from 0 and do not overlap."""
    opened, current = 0, None
    for at, event in enumerate(events):
        kind, index = event["type"], event.get("index", event.get("output_index"))
        assert (kind in ("message_start", "response.created")) == (at == 0)
        assert event.get("sequence_number", at) == at
        if kind in ("content_block_start", "response.output_item.added"):
            assert (current, index) == (None, opened)
            opened, current = opened + 1, index
        elif index is not None:
            assert index == current
            current = None if kind in ("content_block_stop", "response.output_item.done") else current
        elif kind in (
            "message_stop",
            "response.completed",
            "response.incomplete",
            "response.failed",
            "error",
        ):
            assert at == len(events) - 1 or kind == "error"
            assert current is None or kind in ("response.failed", "error")
