"""The last calls, without their prompts."""

from collections import deque
from typing import Literal, get_args

from msgspec.structs import asdict, replace

from warmgate.core.records import Record
from warmgate.telemetry.live.sums import is_failure

Kind = Literal["all", "upstream", "failed"]


class RecentCalls:
    """Each kind has its own list, so that a flood of hits does not wash out the one failure."""

    def __init__(self) -> None:
        self._lists: dict[Kind, deque[Record]] = {kind: deque(maxlen=0) for kind in get_args(Kind)}

    def keep(self, most: int) -> None:
        self._lists = {kind: deque(records, most) for kind, records in self._lists.items()}

    def add(self, record: Record) -> None:
        if record.request is not None:  # another observer asked for it
            record = replace(record, request=None)
        self._lists["all"].append(record)
        if record.upstream and record.outcome != "hit":
            self._lists["upstream"].append(record)
        if is_failure(record):
            self._lists["failed"].append(record)

    def describe(self, kind: Kind) -> list[dict[str, object]]:
        return [_describe(record) for record in reversed(self._lists[kind])]


def _describe(record: Record) -> dict[str, object]:
    fields = asdict(record)
    del fields["request"], fields["trace"]
    return fields | {
        "has_failed": is_failure(record),
        "trace_id": record.trace and f"{record.trace.trace_id:032x}",
        "tokens": asdict(record.tokens),
        "stages": [asdict(stage) | {"span_id": f"{stage.span_id:016x}"} for stage in record.stages],
    }
