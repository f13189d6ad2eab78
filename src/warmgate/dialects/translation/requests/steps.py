"""A conversation in the order that every API accepts.

Instructions come first. Neighbours of one role are merged. The results of a step's calls belong to that step,
wherever the caller put them. What the target cannot see has been refused or replaced.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec import Struct, structs

from warmgate.core.config.schema import Api
from warmgate.dialects.profiles import Profile
from warmgate.dialects.translation.blocks import (
    Block,
    File,
    Image,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from warmgate.dialects.translation.requests.losses import Losses
from warmgate.dialects.translation.requests.media import PDF
from warmgate.dialects.translation.requests.model import FIELD_NAMES, Content, Request, Role, Turn
from warmgate.dialects.translation.requests.naming import CallIds
from warmgate.dialects.translation.requests.toolbox import Toolbox

_ANTHROPIC_IMAGES = frozenset({"image/jpeg", "image/png", "image/gif", "image/webp"})


class Step(Struct):
    role: Role
    blocks: list[Block]
    results: list[ToolResult] = []
    call_ids: dict[str, str] = {}  # the target's, by the caller's
    has_text: bool = False


class Conversation:
    def __init__(
        self, request: Request, api: Api, profile: Profile, losses: Losses, toolbox: Toolbox
    ) -> None:
        self._api, self._profile, self._losses, self._toolbox = api, profile, losses, toolbox
        self._param = FIELD_NAMES[request.api].turns
        self._ids = CallIds(profile.call_ids if api == "chat" else "plain")
        self._unanswered: defaultdict[str, deque[tuple[str, Step]]] = defaultdict(deque)
        self.instructions: list[Text] = []
        self.steps: list[Step] = []
        for turn in request.turns:
            if turn.role == "assistant":
                self._add_assistant(turn)
            elif turn.role == "user":
                self._add_user(turn)
            else:
                self._add_instructions(turn)
        for step in self.steps:
            if len(step.results) > 1:
                _sort_results(step)
        has_start = self.ends_with_assistant() and self.steps[-1].has_text
        self.is_prefilled = request.is_prefilled and has_start and self._keeps_prefill()

    def ends_with_assistant(self) -> bool:
        """Whether the last word is the assistant's own, and no call."""
        last = self.steps[-1] if self.steps else None
        return last is not None and last.role == "assistant" and not last.call_ids

    def _keeps_prefill(self) -> bool:
        if self._api != "responses" and self._profile.prefill != "none":
            return True
        problem = "its model cannot continue a last message of the assistant's"
        self._losses.refuse("prefill", self._param, problem, "" if self._api == "responses" else "prefill")
        self.steps.pop()
        return False

    def _step(self, role: Role) -> Step:
        if not self.steps or self.steps[-1].role != role or self.steps[-1].results:
            self.steps.append(Step(role, []))
        return self.steps[-1]

    def _add_instructions(self, turn: Turn) -> None:
        texts = self._texts(turn.blocks)
        if not self.steps:
            self.instructions += texts
        elif texts and self._api != "messages" and self._profile.late_system:
            self._step(turn.role if self._api == "responses" else "system").blocks += texts
        elif texts:
            # Moved to the top, it would act too early and change the prefix that upstreams cache.
            wrapped = (structs.replace(each, text=f"<system>\n{each.text}\n</system>") for each in texts)
            self._step("user").blocks += wrapped

    def _texts(self, blocks: list[Block]) -> list[Text]:
        texts = []
        for block in blocks:
            if isinstance(block, File) and block.text is not None:
                block = _as_text(block)
            if not isinstance(block, Text):
                self._losses.refuse("misplaced_media", self._param, "only a user or a tool may attach it")
            elif block.text:
                texts.append(block)
        return texts

    def _add_assistant(self, turn: Turn) -> None:
        is_first_text = True
        for block in turn.blocks:
            if isinstance(block, ToolCall):
                self._add_call(block)
            elif isinstance(block, Reasoning):
                self._step("assistant").blocks.append(block)
            elif texts := self._texts([Text(block.text) if isinstance(block, Refusal) else block]):
                step = self._step("assistant")
                # The pieces of one message run on. OpenAI's APIs get one text, so two messages need a break.
                if is_first_text and step.has_text and self._api != "messages":
                    step.blocks.append(Text("\n\n"))
                step.blocks += texts
                step.has_text, is_first_text = True, False

    def _add_call(self, call: ToolCall) -> None:
        step, call_id, toolbox = self._step("assistant"), self._ids.new(call.id), self._toolbox
        waiting = self._unanswered[call.id]
        if waiting and waiting[0][1] is not step:
            waiting.clear()  # an id that is used again answers to its latest use
        waiting.append((call_id, step))
        step.call_ids.setdefault(call.id, call_id)
        step.blocks.append(
            ToolCall(
                call_id,
                toolbox.names.of(call.namespace, call.name),
                toolbox.arguments(call.arguments, is_custom=call.is_custom),
                call.is_custom and toolbox.has_custom_tools,
                cache_control=call.cache_control,
            )
        )

    def _add_user(self, turn: Turn) -> None:
        for block in turn.blocks:
            if isinstance(block, ToolResult):
                self._add_result(block)
            elif isinstance(block, Content) and (content := self._visible([block])):
                self._step("user").blocks += content

    def _add_result(self, result: ToolResult) -> None:
        content = self._visible(result.content)
        if result.is_error and self._api != "messages":
            content.insert(0, Text("The tool failed."))
        if waiting := self._unanswered.get(result.call_id):
            call_id, step = waiting.popleft()
            step.results.append(ToolResult(call_id, content, result.is_error, result.cache_control))
        else:
            # Clients trim old calls away, or report on one twice. No API takes that as a result.
            self._step("user").blocks += [Text(f"Output of the tool call {result.call_id}:"), *content]

    def _visible(self, content: list[Content]) -> list[Content]:
        return [self._seen(block) for block in content if not isinstance(block, Text) or block.text]

    def _seen(self, block: Content) -> Content:
        if isinstance(block, Text):
            return block
        if isinstance(block, File) and block.text is not None:
            return _as_text(block)
        kind = "image" if isinstance(block, Image) else "file"
        fits, key = self._fits_api(block), self._barring_key(block)
        if fits and not key and not self._losses.is_withheld(f"{kind}s"):
            return block
        self._losses.refuse(
            f"{kind}s", self._param, f"its model cannot read this {kind}", key if fits else ""
        )
        return Text(f"[{kind} left out]")

    def _fits_api(self, block: Image | File) -> bool:
        if isinstance(block, Image):
            return block.url is not None or self._api != "messages" or block.media_type in _ANTHROPIC_IMAGES
        if block.url is not None:
            return self._api != "chat"
        return self._api == "responses" or block.media_type == PDF

    def _barring_key(self, block: Image | File) -> str:
        if isinstance(block, File):
            return "" if self._profile.files else "files"
        if not self._profile.images:
            return "images"
        return "" if block.url is None or self._profile.image_urls else "image_urls"


def _sort_results(step: Step) -> None:
    """Agents report calls as they finish, but many chat templates pair results with calls by position."""
    places = {block.id: at for at, block in enumerate(step.blocks) if isinstance(block, ToolCall)}
    step.results.sort(key=lambda result: places[result.call_id])


def _as_text(file: File) -> Text:
    title = f"<title>{file.name}</title>\n" if file.name else ""
    return Text(f"<document>\n{title}{file.text}\n</document>", cache_control=file.cache_control)


def joined(blocks: Iterable[Block], separator: str = "\n\n") -> str:
    return separator.join([block.text for block in blocks if isinstance(block, Text)])
