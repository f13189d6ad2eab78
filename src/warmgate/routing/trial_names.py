"""The name under which a canary's rollback is stored."""

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from warmgate.core.config.routing import CanaryConfig
from warmgate.routing.replica import Replica

# A name covers even the keys that are left blank, so a new key under `canary` changes every name.
# List it here, newest first, or an upgrade resumes the canaries that were rolled back.
_ADDED_KEYS = (b"remember_for", b"json_schema_in_messages")


def trial_names(model: str, canary: CanaryConfig, replicas: list[Replica]) -> list[str]:
    """This release's name, then earlier ones'. A change to anything but the share starts a new trial."""
    servers = [(each.pulse.upstream.config.url, each.pulse.upstream.config.model) for each in replicas]
    texts = [msgspec.json.encode((model, replace(canary, share=0), servers if canary.targets else None))]
    for key in _ADDED_KEYS:
        texts.append(texts[-1].replace(b',"%b":null' % key, b""))
    return [blake3(text).hexdigest(16) for text in texts]
