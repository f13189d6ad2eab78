"""What is known of one model on one upstream, whichever model names lead to it."""

import math
from typing import TYPE_CHECKING

from warmgate.routing.pulse import Pulse
from warmgate.routing.waiting import WaitingLine

if TYPE_CHECKING:
    from warmgate.routing.places import Share


class Replica:
    __slots__ = (
        "answered_at",
        "cap",
        "cool_until",
        "in_flight",
        "limit",
        "lines",
        "overdue",
        "pulse",
        "queued_tokens",
        "recent_tokens",
        "share",
        "unanswered",
    )

    def __init__(self, pulse: Pulse) -> None:
        self.pulse = pulse
        self.cap = math.inf  # as configured
        self.limit = math.inf  # for this process: the cap, or the places that its share has been granted
        self.share: Share | None = None
        self.in_flight = 0
        self.unanswered = 0  # of those in flight, the calls with no content yet
        self.queued_tokens = 0  # that it has yet to read for them
        self.recent_tokens = 0.0  # that it was given to read, fading
        self.cool_until = self.answered_at = -math.inf
        self.overdue: set[object] = (
            set()
        )  # calls that have been far too long since its last answer; two at most
        self.lines: dict[WaitingLine, None] = {}  # that may hold a call for it, in turn

    @property
    def is_limited(self) -> bool:
        return self.cap < math.inf

    def is_full(self) -> bool:
        """Whether a call would have to wait, as far as is known here."""
        could_get_more = self.share is not None and not self.share.is_short
        return self.in_flight >= (self.cap if could_get_more else self.limit)

    def offer_room(self) -> None:
        """Its limit may have risen."""
        for line in tuple(self.lines):
            if self.in_flight < self.limit:
                del self.lines[line]
                line.serve()
                if line:
                    self.lines[line] = None

    def release(self) -> None:
        self.in_flight -= 1
        if self.lines:
            for line in tuple(self.lines):
                del self.lines[line]
                has_taken_the_place = line.serve(1)
                if line:
                    self.lines[line] = None
                if has_taken_the_place and self.in_flight >= self.limit:
                    break
        if self.share is not None:
            self.share.note_change()
