"""Adds blocks to a Messages stream.

They ride on the API's own events, since an SDK may drop one whose name it does not know.
`content_block_stop` and `message_stop` carry none: the stream helper rebuilds those.
"""

from warmgate.structured.shaping.blocks import Blocks
from warmgate.structured.shaping.contents import Json, object_at, objects_at, read_content_block, text_at
from warmgate.structured.shaping.editor import BLOCKS_EVENT, Edit, Editor
from warmgate.structured.shaping.options import Stamp


class MessagesEditor(Editor):
    def __init__(self, stamp: Stamp) -> None:
        self._blocks = Blocks(stamp)

    def edit(self, event: Json, now: float) -> Edit:
        match event.get("type"):
            case "message_start":
                for content in objects_at(object_at(event, "message"), "content"):
                    read_content_block(content, self._blocks)
            case "content_block_start":
                read_content_block(object_at(event, "content_block"), self._blocks)
            case "content_block_delta":
                self._blocks.reason(text_at(object_at(event, "delta"), "thinking"))
                self._blocks.say(text_at(object_at(event, "delta"), "text"))
            case "message_delta":
                self._blocks.end()
            case "message_stop" | "error":
                return Edit(before=self.close())
        blocks = self._blocks.take()
        return Edit(instead=[{**event, "blocks": blocks}] if blocks else None)

    def close(self) -> list[Json]:
        self._blocks.end()
        blocks = self._blocks.take()
        return [{"type": BLOCKS_EVENT, "blocks": blocks}] if blocks else []
