"""An attempt from Chat to Chat whose answer has its <think> tags lifted before anything else sees it."""

from warmgate.core.errors import ApiError
from warmgate.dialects.chat_thoughts import ThoughtLifter
from warmgate.dialects.sse import Framer
from warmgate.pipeline.attempt import Attempt, Owner
from warmgate.pipeline.stream_watch import StreamWatch
from warmgate.routing.plans import Target


class LiftingAttempt(Attempt):
    __slots__ = ("_framer", "_lifter")

    def __init__(self, owner: Owner, target: Target) -> None:
        super().__init__(owner, target)
        self._framer, self._lifter = Framer(), ThoughtLifter()

    def on_data(self, chunk: bytes) -> None:
        if self.watch is not None:
            try:
                chunk = self._lifter.in_events(self._framer.feed(chunk))
            except ApiError as error:
                self._give_up(error)
                return
        if chunk:
            super().on_data(chunk)

    def _end_stream(self, watch: StreamWatch, error: ApiError | None) -> None:
        if error is None and self._framer.partial:
            watch.feed(self._lifter.in_events(bytes(self._framer.partial)))  # which is no whole event
        super()._end_stream(watch, error)

    def _end_plain(self, body: bytes) -> None:
        super()._end_plain(self._lifter.in_body(body) if self.status == 200 else body)
