"""Cutting streamed text at a stop sequence."""


class StopFilter:
    """Passes text on, holding back any tail that could turn out to begin a stop sequence."""

    def __init__(self, stops: list[str]) -> None:
        self._stops = stops
        self._held = ""
        self.matched: str | None = None

    def feed(self, text: str, *, last: bool) -> str:
        text = self._held + text
        if found := [(text.index(stop), stop) for stop in self._stops if stop in text]:
            start, self.matched = min(found)
            return text[:start]
        safe = len(text) if last else self._start_of_possible_stop(text)
        self._held = text[safe:]
        return text[:safe]

    def _start_of_possible_stop(self, text: str) -> int:
        for start in range(len(text)):
            if any(stop.startswith(text[start:]) for stop in self._stops):
                return start
        return len(text)
