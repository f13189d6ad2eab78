"""Adds blocks to a Responses stream.

They come in events of our own, since the SDK's stream helper rebuilds text events and drops what it does not
know. Ours repeat the last sequence number, so that the upstream's numbers stay good for resuming.
"""

from warmgate.structured.shaping.blocks import Blocks
from warmgate.structured.shaping.contents import (
    Json,
    object_at,
    objects_at,
    read_output_item,
    response_blocks,
    text_at,
)
from warmgate.structured.shaping.editor import BLOCKS_EVENT, Edit, Editor
from warmgate.structured.shaping.options import Stamp


class ResponsesEditor(Editor):
    def __init__(self, stamp: Stamp) -> None:
        self._stamp = stamp
        self._blocks = Blocks(stamp)
        self._sequence_number = 0
        self._place: tuple[object, ...] = ()  # where the last delta belonged
        self._has_deltas = False  # since the last item was done
        self._has_items = False

    def edit(self, event: Json, now: float) -> Edit:
        match kind := event.get("type"):
            case "response.output_text.delta":
                self._move_to(event.get("output_index"))
                self._blocks.say(text_at(event, "delta"))
            case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
                self._move_to(kind, *map(event.get, ("output_index", "content_index", "summary_index")))
                self._blocks.reason(text_at(event, "delta"))
            case "response.reasoning_text.done" | "response.reasoning_summary_text.done":
                self._blocks.end_reasoning()
            case "response.output_item.done":
                self._end_item(object_at(event, "item"))
            case "response.completed" | "response.incomplete" | "response.failed":
                return self._end_response(event)
            case _ if kind == "error" or event.get("error"):
                return Edit(before=self.close())
        if isinstance(number := event.get("sequence_number"), int):
            self._sequence_number = number
        return Edit(after=self._completed())

    def close(self) -> list[Json]:
        self._blocks.end()
        return self._completed()

    def _move_to(self, *place: object) -> None:
        if place != self._place:
            self._blocks.end()
        self._place, self._has_deltas, self._has_items = place, True, True

    def _end_item(self, item: Json) -> None:
        if item.get("type") in ("message", "reasoning"):
            if not self._has_deltas:
                read_output_item(item, self._blocks)
            self._blocks.end()
            self._has_deltas, self._has_items = False, True

    def _end_response(self, event: Json) -> Edit:
        response = object_at(event, "response")
        if not (output := objects_at(response, "output")):
            return Edit(before=self.close())
        if not self._has_items:
            for item in output:
                self._end_item(item)
        whole = {**response, "blocks": response_blocks(response, self._stamp)}
        return Edit(before=self.close(), instead=[{**event, "response": whole}])

    def _completed(self) -> list[Json]:
        blocks = self._blocks.take()
        return (
            [{"type": BLOCKS_EVENT, "sequence_number": self._sequence_number, "blocks": blocks}]
            if blocks
            else []
        )
