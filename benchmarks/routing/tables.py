"""What the reports have in common."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..eviction.table import print_heading, print_row
from ..overhead.targets import Verdict
from .callers import Outcome


def error_summary(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcome.error for outcome in outcomes if outcome.error)
    causes = ", ".join(f"{error}: {times}" for error, times in counts.most_common())
    return f"{counts.total()} ({causes})" if counts else "0"


def print_verdicts(verdicts: Sequence[Verdict]) -> None:
    if verdicts:
        print()
        print_heading("", "target", "measured", "outcome")
    for verdict in verdicts:
        print_row(verdict.subject, verdict.target, verdict.measured, verdict.outcome)
