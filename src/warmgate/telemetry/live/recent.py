"""The last calls, without their prompts."""

from collections import deque
from collections.abc import Sequence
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

    def add_all(self, records: Sequence[Record]) -> None:
        chosen: dict[Kind, Sequence[Record]] = {
            "all": records,
            "upstream": [each for each in records if each.upstream and each.outcome != "hit"],
            "failed": list(filter(is_failure, records)),
        }
        for kind, kept in self._lists.items():
            # Another observer may have asked for the prompt.
            latest = chosen[kind][-(kept.maxlen or 1) :]
            kept.extend([each if each.request is None else replace(each, request=None) for each in latest])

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
