"""The last day's traffic and the last few calls, in memory of a fixed size."""

from warmgate.telemetry.live.view import LiveView

__all__ = ["LiveView"]
