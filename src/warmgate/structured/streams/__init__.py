"""Checks a stream as it passes, and takes the wrapping off its JSON."""

from collections.abc import Mapping
from types import MappingProxyType

from warmgate.core.config.schema import Api
from warmgate.structured.streams.chat import ChatCheck
from warmgate.structured.streams.check import StreamCheck
from warmgate.structured.streams.messages import MessagesCheck
from warmgate.structured.streams.responses import ResponsesCheck

__all__ = ["STREAM_CHECKS", "StreamCheck"]

STREAM_CHECKS: Mapping[Api, type[StreamCheck]] = MappingProxyType(
    {"chat": ChatCheck, "messages": MessagesCheck, "responses": ResponsesCheck}
)
