"""What the doctor reads, and the form of what it concludes."""

from typing import Any, Literal, NamedTuple

from warmgate.telemetry.diagnosis.samples import Samples

Json = dict[str, Any]

LEAST_CALLS = 50  # fewer say too little about any share


class Readings(NamedTuple):
    """Each but the first is the reply of an admin route."""

    metrics: Samples
    routing: Json
    cache: Json
    similar: Json
    tracing: Json
    diagnosis: Json

    @property
    def calls(self) -> float:
        """Leaving out those that were refused before a model was found."""
        return self.metrics.sum("requests_total") - self.metrics.sum("requests_total", model="")


class Finding(NamedTuple):
    name: str
    severity: Literal["problem", "advice"]  # a problem is something that fails
    seen: str
    change: str
    seconds: float = 0.0  # of callers' waiting that it bears on


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.2f} ms"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
