"""What is known of one model on one upstream, whichever model names lead to it."""

import math

from warmgate.routing.pulse import Pulse
from warmgate.routing.waiting import WaitingLine


class Replica:
    __slots__ = (
        "answered_at",
        "cool_until",
        "in_flight",
        "limit",
        "lines",
        "overdue",
        "pulse",
        "queued_tokens",
        "recent_tokens",
        "unanswered",
    )

    def __init__(self, pulse: Pulse) -> None:
        self.pulse = pulse
        self.limit = math.inf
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
        return self.limit < math.inf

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
