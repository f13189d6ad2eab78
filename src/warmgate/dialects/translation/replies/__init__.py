"""An upstream's reply in the caller's API, with no I/O.

    the upstream's Reader > Answer, which puts blocks in order > the caller's Writer

Plain replies and streams take the same road.
"""

from warmgate.dialects.translation.replies.errors import translate_error
from warmgate.dialects.translation.replies.plain import Translated, translate_reply
from warmgate.dialects.translation.replies.stream import StreamTranslator

__all__ = ["StreamTranslator", "Translated", "translate_error", "translate_reply"]
