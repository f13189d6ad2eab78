import pytest
import yaml


@pytest.fixture
def configure(home, settings):
    """Writes warmgate.yaml, with any sections replaced."""

    def write(**sections):
        chosen = {name: settings[name] for name in ("upstreams", "models")}
        (home / "warmgate.yaml").write_text(yaml.safe_dump(chosen | sections))

    write()
    return write
