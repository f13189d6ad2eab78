"""Runs a module's tests with its keys, ids and stored responses in each place that they can be."""

import pytest

in_a_folder = pytest.mark.parametrize("place", ["alone", "worker"])
only_alone = pytest.mark.parametrize("place", ["alone"])


@pytest.fixture(params=["alone", "worker", "postgres"])
def place(request):
    return request.param


@pytest.fixture
def start(start, settings, place, request):
    if place == "alone":
        return start
    # To a node, a leap of the clock looks like a long time without word from Valkey.
    settings["cluster"] = request.getfixturevalue("cluster") | {"max_staleness": "1000d"}
    if place == "postgres":
        settings["cluster"] |= {"postgres": request.getfixturevalue("postgres").url}
        return start

    def start_worker(**sections):
        sections.get("data_dir", settings["data_dir"]).mkdir(exist_ok=True)  # as a supervisor does
        return start({"worker": 0}, **sections)

    return start_worker
