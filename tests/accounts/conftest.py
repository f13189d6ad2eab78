import pytest

from tests.support.calling import eventually


class Watch:
    """Keeps the records of a running gateway."""

    wants_prompts = False

    def __init__(self, gateway, wants_each=True, trace_share=None):
        self.wants_each, self.records, self._gateway = wants_each, [], gateway
        self.recorder = gateway.serving.gateway._lasting.recorder
        self.recorder.trace_share = trace_share
        gateway.on_loop(lambda: self.recorder.subscribe(self))

    def observe(self, records):
        self.records += records

    def take(self, calls=1):
        """The records of exactly so many calls."""

        def counted():
            self._gateway.on_loop(self.recorder.flush)
            return sum(each.count for each in self.records)

        eventually(lambda: counted() >= calls)
        self._gateway.settle()
        assert counted() == calls, self.records
        records, self.records = self.records, []
        return records

    def one(self):
        return self.take()[0]


@pytest.fixture
def settings(settings):
    """A token in costs a cent, and a token out ten."""
    return settings | {"prices": {"*": {"input": 1e4, "output": 1e5, "cached_input": 5e3}}}


@pytest.fixture
def watching():
    return Watch


@pytest.fixture
def watch(gateway):
    return Watch(gateway)
