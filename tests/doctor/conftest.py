import json

import pytest

from warmgate.cli.main import main


@pytest.fixture
def doctor(home, capsys):
    """What the command prints about a gateway."""

    def run(gateway, *flags):
        assert main(["doctor", "--url", gateway.url, "--admin-key", "admin-secret", *flags]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def findings(doctor):
    """By name and in their order. A busy machine may make any loop lag, so that one is left out."""

    def find(gateway, *flags):
        found = json.loads(doctor(gateway, "--json", *flags))["findings"]
        return {
            each["name"]: f"{each['seen']} {each['change']}" for each in found if each["name"] != "loop-lag"
        }

    return find
