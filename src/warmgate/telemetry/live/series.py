"""Sums for each of the last few steps of time."""

from warmgate.telemetry.live.sums import Sums


class Series:
    def __init__(self, step: int, length: int) -> None:
        self._step, self._length = step, length
        self._ring: dict[int, tuple[int, Sums]] = {}  # each place holds the number of its step

    def add(self, now: float, sums: Sums) -> None:
        number = int(now // self._step)
        held = self._ring.get(number % self._length)
        if held is None or held[0] != number:
            held = self._ring[number % self._length] = number, Sums()
        held[1].merge(sums)

    def pack(self, now: float) -> dict[str, object]:
        """As JSON can carry it to another process."""
        steps = [(number * self._step, sums.pack()) for number, sums in self._ring.values()]
        return {"step": self._step, "length": self._length, "now": now, "steps": steps}

    def describe(self, now: float) -> dict[str, object]:
        """The oldest step comes first, and the last is still under way."""
        last, total, points = int(now // self._step), Sums(), []
        held = dict(self._ring.values())
        for number in range(last - self._length + 1, last + 1):
            sums = held.get(number) or Sums()
            total.merge(sums)
            points.append({"at": number * self._step} | sums.describe())
        return {"step": self._step, "total": total.describe(), "points": points}
