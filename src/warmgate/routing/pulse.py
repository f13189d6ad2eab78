"""Whether an upstream's server is alive, asked apart from any model call.

A frozen server and a model that is thinking are both silent. A request for the list of models tells them
apart, since only the second answers it, with whatever status. The same request is the optional health check.
"""

import logging
import math

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.routing.upstream import Upstream

logger = logging.getLogger("warmgate")

_FAILED_CHECKS_TO_GO_DOWN = 2


class Pulse:
    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self.is_up = True
        self.is_frozen = False
        self.heard_at = self.back_at = -math.inf
        self._failed_checks = 0
        self._patience = 0.0
        # Apart, since checks that hang one after another would leave no turn for a suspicion.
        self._suspicion: _Question | None = None
        self._check: _Question | None = None
        self._suspected_at = self._checked_at = -math.inf
        self._is_closed = False

    def suspect(self, now: float, patience: float) -> None:
        """Find out whether it is frozen."""
        if self._suspicion is None and now - self._suspected_at >= patience and not self._is_closed:
            self._patience, self._suspected_at = patience, now
            self._suspicion = _Question(self.upstream, now, patience)

    def hear(self, now: float) -> None:
        self.heard_at = now
        if self.is_frozen:
            self.is_frozen = False
            self._update(now)

    def check_deadlines(self, now: float) -> None:
        settings = self.upstream.config.health_check
        if (question := self._suspicion) is not None and self._has_ended(question, now):
            self._suspicion = None
            # A server that refuses connections may be finishing its last calls, so only silence counts.
            self.is_frozen |= not question.is_over and self.heard_at < question.asked_at
        if (question := self._check) is not None and self._has_ended(question, now):
            self._check = None
            self._failed_checks = 0 if question.has_passed() else self._failed_checks + 1
        if settings is None:
            self._failed_checks = 0
        self._update(now)
        if self.is_frozen:
            self.suspect(now, self._patience)
        elif settings is not None and self._check is None and now - self._checked_at >= settings.every:
            self._check, self._checked_at = _Question(self.upstream, now, settings.timeout), now

    def close(self) -> None:
        self._is_closed = True
        for question in filter(None, (self._suspicion, self._check)):
            question.transfer.cancel()

    def _has_ended(self, question: "_Question", now: float) -> bool:
        if not question.is_over and now < question.give_up_at:
            return False
        question.transfer.cancel()
        if question.status:
            self.hear(now)
        return True

    def _update(self, now: float) -> None:
        is_up = not self.is_frozen and self._failed_checks < _FAILED_CHECKS_TO_GO_DOWN
        if is_up and not self.is_up:
            self.back_at = now
            logger.info("The upstream `%s` is back.", self.upstream.name)
        elif self.is_up and not is_up:
            problem = "has stopped answering" if self.is_frozen else "fails its health check"
            logger.warning("The upstream `%s` %s, and is passed over.", self.upstream.name, problem)
        self.is_up = is_up


class _Question:
    def __init__(self, upstream: Upstream, now: float, patience: float) -> None:
        path = upstream.config.health_check.path if upstream.config.health_check else None
        self.asked_at, self.give_up_at = now, now + patience
        self.status = 0
        self.is_over = False
        # Not every upstream has a list of models, but a path that the operator gave must be right.
        self._first_bad_status = 500 if path is None else 300
        self.transfer = upstream.get(path, self)

    def has_passed(self) -> bool:
        return 0 < self.status < self._first_bad_status

    def on_head(self, status: int, headers: Headers) -> None:
        self.status, self.is_over = status, True

    def on_data(self, chunk: bytes) -> None:
        pass

    def on_end(self) -> None:
        pass

    def on_failure(self, error: ApiError) -> None:
        self.is_over = True
