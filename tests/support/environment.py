"""Which of the machine's variables would change what the tests see."""

from warmgate.dialects.providers import PROVIDERS

_FOR_THE_TESTS = ("WARMGATE_TEST_", "WARMGATE_PYTHONS", "WARMGATE_ADD_TO_SURFACE")
_OF_PROVIDERS = {name for each in PROVIDERS.values() for name in (*each.key_variables, each.url_variable)}


def is_machine_setting(name: str) -> bool:
    if name.startswith(_FOR_THE_TESTS):
        return False
    return (
        name in _OF_PROVIDERS
        or name.startswith(("WARMGATE_", "PG", "OPENAI_", "ANTHROPIC_", "OTEL_"))
        or name.endswith(("_API_KEY", "_BASE_URL", "_AUTH_TOKEN"))
    )
