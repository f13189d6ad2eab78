"""Watches an upstream's stream from the side, and says which of its bytes may go on."""

from warmgate.core.units import KB, MB
from warmgate.dialects.dialect import Tracker, Verdict
from warmgate.dialects.sse import Framer
from warmgate.dialects.token_counts import SAMPLE_BYTES, estimate_streamed

# Events are read in batches, which costs far less than reading each as it arrives.
_BATCH_BYTES = 32 * KB
_MAX_HELD_BYTES = 1 * MB


class StreamWatch:
    """Events are held until the first content, since up to then another target can still take over."""

    __slots__ = (
        "_framer",
        "_held",
        "_is_flowing",
        "_is_in_step",
        "_read_batch",
        "_sample",
        "_size",
        "_unread",
        "tracker",
    )

    def __init__(self, tracker: Tracker, may_be_stored: bool) -> None:
        self.tracker = tracker
        self._read_batch = tracker.read if may_be_stored else tracker.skim
        self._is_flowing = False
        self._is_in_step = False  # flowing, and at the end of an event
        self._framer = Framer()
        self._held = bytearray()
        self._unread = bytearray()
        self._sample, self._size = b"", 0  # of what has gone on

    @property
    def holds_events(self) -> bool:
        return bool(self._held)

    def passes_whole(self, chunk: bytes) -> bool:
        """Take a chunk that may go on as it is, which nearly all may. Any other is for `feed`."""
        if self._is_in_step and chunk[-2:] == b"\n\n" and len(self._unread) < _BATCH_BYTES:
            self._unread += chunk
            return True
        return False

    def note_passed(self, events: bytes) -> None:
        """Whole events that go on."""
        self._unread += events
        if len(self._unread) >= _BATCH_BYTES:
            self.catch_up()

    def feed(self, chunk: bytes) -> bytes:
        events, tracker = self._framer.feed(chunk), self.tracker
        if self._is_flowing:
            self._is_in_step = not self._framer.partial
            self.note_passed(events)
            return events
        self._held += events
        tracker.read(events)
        if tracker.has_content or (
            not tracker.failed and (tracker.ended or len(self._held) > _MAX_HELD_BYTES)
        ):
            return self.release()
        return b""

    def release(self) -> bytes:
        self._is_flowing = True
        held, self._held = self._held, bytearray()
        self._sample, self._size = bytes(held[:SAMPLE_BYTES]), len(held)
        return bytes(held)

    def catch_up(self) -> None:
        batch = bytes(self._unread)
        self._unread.clear()
        self._read_batch(batch)
        self._size += len(batch)
        if len(self._sample) < SAMPLE_BYTES:
            self._sample += batch[: SAMPLE_BYTES - len(self._sample)]

    def estimate_output(self) -> int:
        """In tokens. A stream's first events can be long and empty, so its latest are a better sample."""
        sample = bytes(self._unread[-SAMPLE_BYTES:]) if len(self._unread) >= SAMPLE_BYTES else b""
        self.catch_up()
        return estimate_streamed(sample or self._sample, self._size)

    def finish(self, closed_cleanly: bool, closing_event_optional: bool) -> tuple[Verdict, bytes]:
        """The verdict, and the bytes after the last blank line if they belong to the reply."""
        self.catch_up()
        tracker, rest = self.tracker, bytes(self._framer.partial) if closed_cleanly else b""
        if rest:
            was_doubtful = tracker.doubtful
            tracker.read(rest)
            if tracker.doubtful and not (was_doubtful or tracker.ended or tracker.failed):
                return Verdict.CUT, b""  # it stopped in the middle of an event
        verdict = tracker.verdict(closed_cleanly, closing_event_optional)
        return verdict, b"" if verdict is Verdict.CUT else rest
