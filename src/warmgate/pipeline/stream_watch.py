"""Watches an upstream's stream from the side, and says which of its bytes may go on."""

from warmgate.core.units import KB, MB
from warmgate.dialects.dialect import Tracker, Verdict
from warmgate.dialects.sse import Framer

# Events are read in batches, which costs far less than reading each as it arrives.
_BATCH_BYTES = 32 * KB
_MAX_HELD_BYTES = 1 * MB


class StreamWatch:
    """Events are held until the first content, since up to then another target can still take over."""

    __slots__ = ("_framer", "_held", "_unread", "flowing", "tracker")

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.flowing = False
        self._framer = Framer()
        self._held = bytearray()
        self._unread = bytearray()

    @property
    def holds_events(self) -> bool:
        return bool(self._held)

    def feed(self, chunk: bytes) -> bytes:
        events = chunk if chunk[-2:] == b"\n\n" and not self._framer.partial else self._framer.feed(chunk)
        if self.flowing:
            self._unread += events
            if len(self._unread) > _BATCH_BYTES:
                self.catch_up()
            return events
        tracker = self.tracker
        self._held += events
        tracker.read(events)
        if tracker.has_content or (
            not tracker.failed and (tracker.ended or len(self._held) > _MAX_HELD_BYTES)
        ):
            return self.release()
        return b""

    def release(self) -> bytes:
        self.flowing = True
        held, self._held = self._held, bytearray()
        return bytes(held)

    def catch_up(self) -> None:
        self.tracker.read(bytes(self._unread))
        self._unread.clear()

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
