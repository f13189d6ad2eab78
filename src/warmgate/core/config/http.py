"""The keys for HTTP's versions and compression."""

from typing import Literal

from warmgate.core.config.section import Section
from warmgate.core.config.values import Switch


class HttpConfig(Section, frozen=True, kw_only=True):
    compress: Literal["remote", "always", "never"] = "remote"
    http2: Switch = False
    http3: Switch = False
