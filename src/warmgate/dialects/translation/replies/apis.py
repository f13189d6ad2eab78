"""The reader and the writer of each API."""

from collections.abc import Callable
from types import MappingProxyType
from typing import NamedTuple

from warmgate.dialects.dialect import Dialect
from warmgate.dialects.endpoints import CHAT, MESSAGES, RESPONSES
from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.chat_reader import ChatReader
from warmgate.dialects.translation.replies.chat_writer import ChatWriter
from warmgate.dialects.translation.replies.messages_reader import MessagesReader
from warmgate.dialects.translation.replies.messages_writer import MessagesWriter
from warmgate.dialects.translation.replies.reader import Reader
from warmgate.dialects.translation.replies.reply import Writer
from warmgate.dialects.translation.replies.responses_reader import ResponsesReader
from warmgate.dialects.translation.replies.responses_writer import ResponsesWriter
from warmgate.dialects.translation.terms import ReplyTerms


class _Api(NamedTuple):
    dialect: Dialect
    reader: Callable[[Answer], Reader]
    writer: Callable[[ReplyTerms], Writer]


APIS = MappingProxyType(
    {
        "chat": _Api(CHAT, ChatReader, ChatWriter),
        "messages": _Api(MESSAGES, MessagesReader, MessagesWriter),
        "responses": _Api(RESPONSES, ResponsesReader, ResponsesWriter),
    }
)
